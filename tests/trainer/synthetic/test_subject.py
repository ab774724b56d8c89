import numpy as np

from trainer.synthetic import SyntheticSubject

SUBJECTS = [SyntheticSubject(seed) for seed in range(60)]


def list_samples(signature):
    return np.c_[signature.t_ms, signature.xy, signature.pressure, signature.stroke].tolist()


def normalise_shape(signature):
    """Return 100 points at equal arc lengths, independent of position, size and timing."""
    arc_lengths = np.r_[0, np.cumsum(np.hypot(*np.diff(signature.xy, axis=0).T))]
    points = np.interp(np.linspace(0, arc_lengths[-1], 100), arc_lengths, signature.xy @ [1, 1j])
    return (points - points.mean()) / points.std()


def compute_shape_distance(reference, probe):
    return float(np.abs(normalise_shape(reference) - normalise_shape(probe)).mean())


def test_signature_does_not_depend_on_earlier_calls():
    expected_genuine = SyntheticSubject(7).generate_genuine(3, session=2)
    expected_forgery = SyntheticSubject(7).generate_forgery(3)
    subject = SyntheticSubject(7)

    subject.generate_genuine(0)
    subject.generate_genuine(3)
    subject.generate_forgery(1)

    assert list_samples(subject.generate_genuine(3, session=2)) == list_samples(expected_genuine)
    assert list_samples(subject.generate_forgery(3)) == list_samples(expected_forgery)


def test_every_argument_changes_signature():
    subject = SyntheticSubject(1)
    signatures = [
        subject.generate_genuine(0),
        subject.generate_genuine(1),
        subject.generate_genuine(0, session=1),
        subject.generate_forgery(0),
        subject.generate_forgery(1),
        SyntheticSubject(2).generate_genuine(0),
    ]

    assert len({signature.xy.tobytes() for signature in signatures}) == len(signatures)


def test_samples_are_valid_output_of_100_hz_pad():
    for subject in SUBJECTS:
        for signature in (
            subject.generate_genuine(0),
            subject.generate_genuine(0, session=3),
            subject.generate_forgery(0),
        ):
            stroke_steps = np.diff(signature.stroke)
            steps_ms = np.diff(signature.t_ms)
            assert signature.stroke[0] == 0
            assert set(stroke_steps) <= {0, 1}
            assert np.all(steps_ms[stroke_steps == 0] == 10)
            assert np.all(steps_ms[stroke_steps == 1] >= 30)
            assert np.all((signature.pressure > 0) & (signature.pressure <= 1))
            assert np.all((signature.xy > 0) & (signature.xy < [150, 90]))
            assert signature.in_mm
            assert signature.has_pressure


def test_most_signatures_have_realistic_width_duration_and_stroke_count():
    signatures = [subject.generate_genuine(0) for subject in SUBJECTS]

    assert np.mean([40 < np.ptp(signature.xy[:, 0]) < 90 for signature in signatures]) > 0.9
    assert np.mean([1500 < np.ptp(signature.t_ms) < 5000 for signature in signatures]) > 0.85
    assert np.mean([signature.stroke_count > 1 for signature in signatures]) > 0.8


def test_most_but_not_all_forgeries_are_slower_than_genuine():
    is_slower = [
        np.ptp(subject.generate_forgery(index).t_ms) > np.ptp(subject.generate_genuine(index).t_ms)
        for subject in SUBJECTS
        for index in (0, 1)
    ]

    assert 0.8 < np.mean(is_slower) < 1


def test_shape_distance_increases_from_later_session_to_forgery_to_other_subject():
    distances = []
    for subject, other_subject in zip(SUBJECTS, reversed(SUBJECTS), strict=True):
        reference = subject.generate_genuine(0)
        probes = (
            subject.generate_genuine(1),
            subject.generate_genuine(1, session=4),
            subject.generate_forgery(0),
            other_subject.generate_genuine(0),
        )
        distances.append([compute_shape_distance(reference, probe) for probe in probes])

    same_session, later_session, forgery, non_mated = np.median(distances, axis=0)
    assert same_session < later_session < forgery < non_mated / 2
