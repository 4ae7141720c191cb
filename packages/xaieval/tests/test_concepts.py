from xaieval.concepts import concepts_captured, top_concepts


def test_two_concepts_cannot_cover_three_and_empty_truths_are_skipped():
    truth = [[1, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]]
    shown = top_concepts([[0.9, 0.8, 0.7, 0.1], [0.5, 0.1, 0.1, 0.6], [0.4, 0.3, 0.2, 0.1]])
    result = concepts_captured(truth, shown, patients=[1, 2, 3])
    assert result["captured"].value == 3 / 4
    assert result["precision"].value == 3 / 4


def test_the_constant_baseline_is_the_two_commonest_concepts():
    assert top_concepts([5, 40, 5, 1]).tolist() == [True, True, False, False]
