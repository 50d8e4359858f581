"""The `[model]` section."""

from datetime import timedelta
from typing import Literal

from msgspec import Struct

from estimator.errors import SettingsError
from estimator.settings.durations import parse_duration

FamilyName = Literal["gamma_poisson", "beta_binomial", "normal", "normal_unknown_variance"]

_PRIOR_KEYS: dict[FamilyName, tuple[str, ...]] = {
    "gamma_poisson": ("alpha", "gamma"),
    "beta_binomial": ("alpha", "beta"),
    "normal": ("mean", "variance", "noise_variance"),
    "normal_unknown_variance": ("mean", "strength", "dof", "variance"),
}


class ModelSettings(Struct, frozen=True, kw_only=True):
    family: FamilyName = "gamma_poisson"
    method: Literal["learned", "textbook"] = "learned"
    discount: float | None = None
    half_life: str | None = None
    prior: dict[str, float] | None = None

    def __post_init__(self) -> None:
        if self.discount is not None and self.half_life is not None:
            raise SettingsError("[model] sets both discount and half_life. Keep one.")
        if self.discount is not None and not 0 < self.discount <= 1:
            raise SettingsError(
                f"model.discount is {self.discount}. Set it above 0 and at most 1, such as 0.95."
            )
        if self.half_life is not None and not parse_duration(self.half_life, "model.half_life"):
            raise SettingsError('model.half_life is 0. Set a length such as "3d".')
        if self.prior is not None:
            self._check_prior(self.prior)

    def _check_prior(self, prior: dict[str, float]) -> None:
        keys = _PRIOR_KEYS[self.family]
        if set(prior) != set(keys):
            raise SettingsError(
                f"model.prior has {', '.join(prior) or 'no keys'}, but the {self.family} family "
                f"takes exactly {', '.join(keys)}."
            )
        for key, value in prior.items():
            if not abs(value) < float("inf") or (key != "mean" and value <= 0):
                wanted = "finite" if key == "mean" else "finite and above 0"
                raise SettingsError(f"model.prior.{key} is {value}. It must be {wanted}.")

    @property
    def takes_rewards(self) -> bool:
        """Whether a view earns any real number, not a count of clicks."""
        return self.family in ("normal", "normal_unknown_variance")

    @property
    def pools(self) -> bool:
        """Whether the prior comes from pooling all slots and arms."""
        return self.method == "learned" and self.prior is None and not self.takes_rewards

    @property
    def discounts_each_pair(self) -> bool:
        return self.pools and self.discount is None and self.half_life is None

    def fixed_discount(self, period: timedelta) -> float | None:
        """The discount that the user set, or None where it is to be learned."""
        if self.half_life is None:
            return self.discount
        return float(0.5 ** (period / parse_duration(self.half_life, "model.half_life")))
