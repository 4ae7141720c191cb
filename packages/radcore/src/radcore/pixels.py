"""The one type of images that the packages exchange. Needs the torch extra."""

from torch import Tensor

_ROUNDING = 1e-4


def checked_images(images: Tensor, name: str = "Images") -> Tensor:
    """The images as detached float32, once they are known to be N x C x H x W in [0, 1]. Rounding is clipped."""
    if not (isinstance(images, Tensor) and images.is_floating_point() and images.ndim == 4 and images.numel()):
        found = f"{images.dtype} {tuple(images.shape)}" if isinstance(images, Tensor) else type(images).__name__
        raise ValueError(f"{name} must be a float tensor, N x C x H x W and not empty; got {found}.")
    images = images.detach().float()
    low, high = map(float, images.aminmax())
    if not -_ROUNDING <= low <= high <= 1 + _ROUNDING:
        raise ValueError(f"{name} must lie in [0, 1] but span {low:.3g} to {high:.3g}. Normalise inside the model.")
    return images if low >= 0 and high <= 1 else images.clamp(0, 1)
