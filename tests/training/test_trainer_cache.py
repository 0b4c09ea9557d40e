from support.training import KEYS, MEAN_METHOD, SOURCE

from gdrl_jax.training.trainer_cache import get_trainer


def build_method(rate):
    return MEAN_METHOD._replace(hyper={"rate": rate})


def test_get_trainer_forwards_arguments():
    trainer = get_trainer(build_method, (0.25,), 20, 8, chunk=5, group=2)
    assert trainer.method.hyper == {"rate": 0.25}
    assert (trainer.steps, trainer.batch_size, trainer.chunk, trainer.group) == (20, 8, 5, 2)


def test_get_trainer_distinguishes_every_argument():
    trainers = [
        get_trainer(build_method, (0.1,), 20, 8, 100, None),
        get_trainer(build_method, (0.2,), 20, 8, 100, None),
        get_trainer(build_method, (0.1,), 40, 8, 100, None),
        get_trainer(build_method, (0.1,), 20, 16, 100, None),
        get_trainer(build_method, (0.1,), 20, 8, 5, None),
        get_trainer(build_method, (0.1,), 20, 8, 100, 1),
    ]
    assert len(set(trainers)) == len(trainers)


def test_get_trainer_avoids_retracing():
    traces = []

    def record_and_compute_loss(*args):
        traces.append(args)
        return MEAN_METHOD.loss(*args)

    def build_recording_method():
        return MEAN_METHOD._replace(loss=record_and_compute_loss)

    for rate in (0.1, 0.2):
        get_trainer(build_recording_method, (), 20, 8).train(SOURCE, KEYS, {"rate": rate})
    assert len(traces) == 1
