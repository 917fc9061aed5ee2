"""The Gymnasium vector environment."""

from typing import Any

from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.nets.envs.seat import take_seat
from counterplay.nets.envs.seeding import Seeded
from counterplay.nets.model.actions import Weights
from counterplay.nets.model.net import Net

Array = NDArray[Any]


class NetVectorEnv(Seeded, VectorEnv[Weights, Any, Array]):
    """`num_envs` copies of `NetEnv` in one compiled call. An episode that ends restarts on the next step."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    @checked
    def __init__(self, net: Net, player: str, num_envs: int = 1, **options: Any) -> None:
        self._seat = seat = take_seat(net, player, num_envs, **options)
        self.num_envs, self.observes, self.controls = num_envs, seat.observes, seat.controls
        self.single_observation_space, self.single_action_space = seat.observation_space, seat.action_space
        self.observation_space = batch_space(seat.observation_space, num_envs)
        self.action_space = batch_space(seat.action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Weights, dict[str, Any]]:
        if options:
            raise InputError("reset takes no options: it restarts every episode.")
        super().reset(seed=seed)
        self._seat.arena.reset(self.np_random)
        return self._seat.observations(), {}

    def step(self, actions: Any) -> tuple[Weights, Array, Array, Array, dict[str, Any]]:
        seat = self._seat
        seat.choose(actions)
        seat.arena.step(restarting=True)
        return seat.observations(), seat.rewards(), *seat.arena.ends(), {}
