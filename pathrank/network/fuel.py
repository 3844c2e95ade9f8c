"""An estimate of a mid-size petrol car's fuel use, from physics rather than from readings."""

from typing import TypeVar

from pathrank.arrays import Floats

IDLE_ML_PER_S = 0.25
ROLLING_FORCE_N = 0.012 * 1500 * 9.81  # rolling coefficient × mass × gravity
DRAG_KG_PER_M = 0.5 * 1.2 * 0.7  # half × air density × drag area
WORK_J_PER_ML = 0.28 * 32_000  # efficiency from tank to wheel × energy in petrol

Amount = TypeVar("Amount", float, Floats)


def fuel_ml(length_m: Amount, travel_time_s: Amount) -> Amount:
    """Fuel to cover level ground at a steady speed: idling, plus work against rolling and drag.

    Takes numbers or arrays; times must be positive. Use is lowest, 5 l/100 km, near 50 km/h.
    """
    speed_m_per_s = length_m / travel_time_s
    force_n = ROLLING_FORCE_N + DRAG_KG_PER_M * speed_m_per_s**2
    return IDLE_ML_PER_S * travel_time_s + force_n * length_m / WORK_J_PER_ML
