"""What can be shown of accelerators on a CPU."""

import functools
import json
import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import qmab_jax as qm
from qmab_jax._base.noise import seed_words
from qmab_jax._diagnostics import devices
from qmab_jax._engine import programs
from qmab_jax._engine.job import Job
from qmab_jax._engine.plan import choose_tiling, wave_bytes
from qmab_jax._policies.registry import POLICIES

GIB = 2**30
HOST_CALL = re.compile(r"custom_call @\w*callback|stablehlo\.(send|recv|infeed|outfeed)")


def gpu(memory):
    return SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_limit": memory})


def for_cuda(function, *arguments):
    """The text of the program. Flat arguments spare `jax.export` the pytrees, which it would have to know."""
    leaves, structure = jax.tree.flatten(arguments)

    def flat(*leaves):
        return jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))

    exported = jax.export.export(jax.jit(flat), platforms=["cuda"])(*leaves)
    assert not exported.ordered_effects + exported.unordered_effects
    return exported.mlir_module()


@pytest.mark.parametrize(
    ("name", "scale"),
    [(name, scale) for name in POLICIES for scale in devices.example_bandits(devices.example_policy(name))],
)
def test_every_program_exports_for_cuda_with_no_host_callback(name, scale):
    bandit = qm.problems.random(arms=3, levels=4) if scale == "finite" else qm.problems.gaussian(arms=3)
    job = Job.of(devices.example_policy(name), bandit, np.array([10**5]), range(9), 0, True, gpu(16 * GIB))
    runs, source = jax.ShapeDtypeStruct(job.tiling, np.int32), bandit._source(np.zeros(1, int))
    first = (job.policy, seed_words(0), runs, runs)
    options = programs.Options(job.traits, False)
    start, advance = (functools.partial(program, options) for program in (programs.start, programs.advance))
    lanes = jax.eval_shape(start, *first)
    texts = [
        for_cuda(start, *first),
        for_cuda(advance, lanes, job.policy, source, programs.call_order(1)),
        for_cuda(programs.inspect, lanes, job.policy, np.int32(1)),
    ]
    if job.capacity is not None:
        texts.append(for_cuda(programs.enlarge, lanes, job.grown(job.capacity)[0]))
    assert "stablehlo.while" in texts[1]
    for text in texts:
        assert not HOST_CALL.search(text)


def test_a_host_callback_would_be_noticed():
    def calling_back(x):
        return jax.pure_callback(np.sin, jax.ShapeDtypeStruct((), np.float32), x)

    assert HOST_CALL.search(jax.jit(calling_back).lower(np.float32(1)).as_text())
    with pytest.raises((NotImplementedError, ValueError)):
        for_cuda(calling_back, np.float32(1))


@pytest.mark.parametrize("state_bytes", [100, 10_000, 10**6])
@pytest.mark.parametrize("grows", [False, True])
def test_tiling_fits_the_backend_and_its_memory(state_bytes, grows):
    memories = [GIB, 8 * GIB, 80 * GIB]
    tilings = [choose_tiling(state_bytes, grows, "gpu", memory) for memory in memories]
    for tiling, memory in zip(tilings, memories, strict=True):
        assert 0 < wave_bytes(state_bytes, tiling) <= memory / 2
    widths = [tiling.width for tiling in tilings]
    assert widths == sorted(widths)
    on_cpu = choose_tiling(state_bytes, grows, "cpu", 8 * GIB)
    assert widths[-1] >= 8 * on_cpu.width
    assert wave_bytes(state_bytes, on_cpu) <= 4 * GIB


def test_a_job_is_tiled_for_the_memory_of_its_device():
    def job(memory):
        steps = np.array([10**6])
        return Job.of(qm.QUCB(0.5), qm.problems.gaussian(), steps, range(9), 0, False, gpu(memory))

    assert job(4 * GIB).tiling.width < job(80 * GIB).tiling.width
    with pytest.raises(ValueError, match="too large for memory"):
        job(2**20)


@pytest.fixture
def small_bandits(monkeypatch):
    bandits = {"finite": qm.problems.random(arms=2, levels=3)}
    monkeypatch.setattr(devices, "example_bandits", lambda policy: bandits)


def test_the_device_check_says_when_it_found_only_a_cpu(qmab, small_bandits):
    status, printed, _ = qmab("check-device", "--policy", "UCB1", "--runs", 256)
    assert status == 0
    assert "JAX found only a CPU, so no accelerator was checked" in printed
    status, printed, _ = qmab("check-device", "--policy", "QuantileRejects", "--runs", 256, "--json")
    report = json.loads(printed)
    assert (status, report["cpu_only"], report["agrees"], report["device"]) == (0, True, True, "cpu")
    assert report["policies"][0]["pulls_a_second"] > 0


def test_the_device_check_fails_a_device_that_computes_wrongly(qmab, small_bandits, monkeypatch):
    run = devices.run

    def wrong_off_the_reference(grid, *arguments, **options):
        if jax.config.jax_default_device is None:
            grid = qm.grid(qm.QUCB, tau=0.5, alpha=1)
        return run(grid, *arguments, **options)

    monkeypatch.setattr(devices, "run", wrong_off_the_reference)
    status, printed, _ = qmab("check-device", "--policy", "QUCB", "--runs", 512)
    assert status == 1
    assert "1 of 1 differ from the CPU" in printed


def test_the_device_check_names_a_misspelt_policy(qmab):
    status, _, error = qmab("check-device", "--policy", "QPAK")
    assert status == 2
    assert "did you mean 'QPAC'" in error
