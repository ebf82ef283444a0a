"""What a learner starts from: zero weights, the hand-set ones, or a trained policy."""

from typing import Any

import torch

from gpuyard.agents.actor import Actor
from gpuyard.errors import InputError
from gpuyard.policies.policy import Scorer
from gpuyard.policies.scorer import Weights
from gpuyard.training.learner import LearnerContext
from gpuyard.training.learners.first_guess import first_guess
from gpuyard.training.options import NetworkOptions


def new_actor(context: LearnerContext[NetworkOptions]) -> Actor:
    """The actor that a run starts from, on its device."""
    options = context.options
    start = first_scorer(context) if "first_guess" in options.starts else context.init
    torch.manual_seed(options.seed)
    width = context.stored_width or (start and start.architecture["width"]) or options.width
    actor = Actor(context.network, width, context.features)
    if start is not None:
        actor.load(start)
    actor.to(context.device)
    if actor.is_compiled:
        # Neurons that are not joined stay so, or noise would soon mix up a mixture's experts.
        hidden = actor.network.get_parameter("hidden")
        hidden.register_hook(lambda gradient: gradient * (hidden != 0))
    return actor


def first_scorer(context: LearnerContext[Any]) -> Scorer:
    """The start of a learner that takes only an `mlp`."""
    options, init = context.options, context.init
    if init is None:
        return Scorer("first_guess", Weights.of_linear(first_guess() * options.first_guess))
    if not isinstance(init, Scorer):
        raise InputError(f"{options.init}: {options.algo} can start only from an mlp")
    return init
