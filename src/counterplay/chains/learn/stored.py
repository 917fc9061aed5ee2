"""The paper's networks, from a trained model's weights."""

from collections.abc import Mapping
from typing import cast

import torch

from counterplay.chains.graphs.growth import Policy
from counterplay.chains.graphs.model import Gcdq, GraphModel
from counterplay.chains.graphs.space import Space
from counterplay.chains.learn.dqn import boltzmann
from counterplay.chains.learn.networks import Critic, QNetwork
from counterplay.core.errors import InputError
from counterplay.core.learn.device import choose_device, tensors_of
from counterplay.core.training import DeviceName


def stored_policy(model: GraphModel, space: Space, temperature: float, device: DeviceName) -> Policy:
    network = load_part(QNetwork(space), tensors_of(model.weights), f"{len(model.rounds)}.q.")
    return boltzmann(network.to(choose_device(device)), temperature)


def stored_critic(model: GraphModel, space: Space) -> Critic:
    critic = Critic(space, cast(Gcdq, model.settings).discriminator)
    return load_part(critic, tensors_of(model.weights), f"{len(model.rounds)}.critic.")


def load_part[Network: torch.nn.Module](
    network: Network, weights: Mapping[str, torch.Tensor], prefix: str
) -> Network:
    try:
        network.load_state_dict(
            {key.removeprefix(prefix): at for key, at in weights.items() if key.startswith(prefix)}
        )
    except RuntimeError:
        raise InputError("the model's weights do not fit its settings. Train it again.") from None
    return network
