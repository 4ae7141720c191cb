"""One attack per module; see `base.Attack`."""
