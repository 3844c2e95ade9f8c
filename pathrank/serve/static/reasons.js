// The values of trip.reason and matched_path.break_reason, in words.

export const BREAKS = {
  "off the map": "its fixes leave the roads of the map",
  "no route": "no permitted road leads on to the next fix: one is missing, or was driven the wrong way",
  "impossible speed": "it reappears farther away than it could have driven",
  "gap in the fixes": "it moved during a long silence of its GPS",
  "unknown road": "it names a road that is not on the map",
};

const FLAWS = {
  "no fixes": "it has no GPS fixes",
  "too few fixes": "it has under three fixes in different places, so its route would be a guess",
  "dated in the future": "it is dated after the moment it was loaded, so its tracker’s clock is wrong",
  "too short": "it covers too little road to show a choice of route",
  "forbidden road": "it drove a road that this database’s vehicle may not use",
  "round trip": "it ends close to where it began, and none of its legs shows a choice of route",
  "detour": "it goes far out of its way or makes a long loop, and none of its legs shows a choice of route",
  "far from the roads": "its fixes lie too far from the roads to be sure which ones it took",
  "impossible speed": "its path would need a speed that no vehicle has on those roads",
  "on unconnected roads": "it lies on roads that are cut off from the rest of the map",
};

export function whyUnused({ status, reason, pieces }) {
  if (status === "new") return "This trip is not matched to the roads yet. The command “pathrank match” does that.";
  // "Impossible speed" is the reason both for a break and for a whole path.
  const isBroken = reason in BREAKS && (!(reason in FLAWS) || !pieces.length || pieces.some((piece) => piece.properties.break_reason === reason));
  const why = isBroken ? `${BREAKS[reason]}, and ${pieces.length ? "no unbroken part is long enough" : "no part of it could be placed"}` : FLAWS[reason] ?? reason;
  return `Nothing is learned from this trip, because ${why}.`;
}
