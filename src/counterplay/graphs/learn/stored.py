"""The paper's networks, from a trained model's weights."""

from collections.abc import Mapping
from typing import cast

import torch

from counterplay.core.errors import InputError
from counterplay.core.training.checkpoints import DeviceName
from counterplay.core.training.device import choose_device, tensors_of
from counterplay.graphs.growth import Policy
from counterplay.graphs.learn.dqn import boltzmann
from counterplay.graphs.learn.networks import Critic, QNetwork
from counterplay.graphs.model import Gcdq, GraphModel
from counterplay.graphs.space import Space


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
