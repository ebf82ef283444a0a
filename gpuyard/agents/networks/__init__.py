"""A file for each network. docs/training.md says what a network takes and gives."""

from collections.abc import Mapping

from torch import nn

from gpuyard.agents.networks.attention import Attention
from gpuyard.agents.networks.graph import GraphNetwork
from gpuyard.agents.networks.mlp import MLP
from gpuyard.errors import InputError, suggest
from gpuyard.policies.network import TABLES
from gpuyard.policies.user_code import import_function

NETWORKS = {"mlp": MLP, "attention": Attention, "graph": GraphNetwork}


def build_network(name: str, sizes: Mapping[str, int], width: int) -> nn.Module:
    """`name` is one of ours, or `module:Class`. `sizes` has each table's number of features."""
    module, _, attribute = name.rpartition(":")
    if not module:
        if name not in NETWORKS:
            raise InputError(f"network: {name!r} is not module:Class; {suggest(name, NETWORKS)}")
        return NETWORKS[name](sizes, width)
    kind, _ = import_function(name, module, attribute)
    try:
        network = kind(sizes, width)
    except Exception as error:  # the user's class may raise anything
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{name}: {attribute}(sizes, width) fails: {cause}") from error
    if not isinstance(network, nn.Module) or not list(network.parameters()):
        raise InputError(f"{name}: it is not a torch.nn.Module with parameters to train")
    for table in getattr(network, "reads", ()):
        if table not in TABLES:
            raise InputError(f"{name}: reads: no table is {table!r}; {suggest(str(table), TABLES)}")
    return network
