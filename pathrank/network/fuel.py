"""An estimate of fuel use, from physics rather than from readings: a mid-size petrol car's, scaled by weight."""

from typing import TypeVar

from pathrank.arrays import Floats

CAR_WEIGHT_T = 1.5
IDLE_ML_PER_S = 0.25
ROLLING_FORCE_N = 0.012 * 1500 * 9.81  # rolling coefficient × mass × gravity
DRAG_KG_PER_M = 0.5 * 1.2 * 0.7  # half × air density × drag area
WORK_J_PER_ML = 0.28 * 32_000  # efficiency from tank to wheel × energy in petrol
# Each of those grows as this power of the weight: heavier vehicles have harder tyres and diesel engines.
IDLE_POWER, ROLLING_POWER, DRAG_POWER, WORK_POWER = 0.45, 0.8, 0.7, 0.14

Amount = TypeVar("Amount", float, Floats)


def fuel_ml(length_m: Amount, travel_time_s: Amount, weight_t: float | None = None) -> Amount:
    """Fuel to cover level ground at a steady speed: idling, plus work against rolling and drag.

    Takes numbers or arrays; times must be positive. A car's use is lowest, 5 l/100 km, near 50 km/h.
    At 80 km/h, 18 t take 23 l/100 km.
    """
    cars = (weight_t or CAR_WEIGHT_T) / CAR_WEIGHT_T
    speed_m_per_s = length_m / travel_time_s
    force_n = ROLLING_FORCE_N * cars**ROLLING_POWER + DRAG_KG_PER_M * cars**DRAG_POWER * speed_m_per_s**2
    idle_ml = IDLE_ML_PER_S * cars**IDLE_POWER * travel_time_s
    return idle_ml + force_n * length_m / (WORK_J_PER_ML * cars**WORK_POWER)
