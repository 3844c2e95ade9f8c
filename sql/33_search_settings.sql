-- The settings of the search. docs/method.md draws the regions that they shape.

CREATE VIEW pathrank._search_settings AS
SELECT
    -- Snapping
    30::float8 AS snap_slack_m,  -- roads this much farther from a point than the nearest may start or end a route

    -- The grid
    500::float8 AS band_m,  -- the height of a row, as in turn_cost.band
    300::float8 AS least_cell_m,  -- cells are at least this wide
    20 AS most_columns,  -- across one region alone; among n regions, this divided by the square root of n
    6 AS fewest_columns,  -- across a region, however many there are

    -- The reach that a turn needs
    100::float8 AS least_reach_m,  -- anywhere but close to an end
    0.3::float8 AS reach_share,  -- of its distance from the nearer end
    9::float8 AS margin_growth,  -- at a region's rim, that share is larger by this many times itself

    -- The cheapest path
    100::float8 AS near_end_m,  -- every turn this close to an end is loaded
    2::float8 AS first_detour,  -- the first region holds paths of this many times the straight distance,
    800::float8 AS first_slack_m,  -- plus this much
    3::float8 AS widening,  -- the factor by which a region grows if it holds no path, until its detour is far_m
    1e8::float8 AS whole_map_m,  -- the span after that, which holds every road
    20000::float8 AS far_m,  -- between ends this far apart, side streets are left out even by the map's own speeds

    -- The layers of noise
    0.12::float8 AS margin_share,  -- their region holds the cheapest path, and a margin of this share,
    350::float8 AS margin_slack_m,  -- plus this much
    0.9::float8 AS far_reach_share,  -- in place of reach_share, between ends that are far apart
    600::float8 AS closure_radius_m,  -- every turn this close to a closed edge is loaded,
    2::float8 AS closure_detour,  -- if a path of this many times the straight distance could pass there,
    3000::float8 AS closure_slack_m,  -- plus this much
    1.3::float8 AS usual_cost_factor,  -- a metre's usual learned cost over its lowest; A* guided by it does half the work
    0.75::float8 AS guide_share,  -- a path cheaper than this share of that estimate is guided by this share of its own cost
    20000 AS turns_per_call,  -- several layers share a call while turns times queries times layers stay below this

    -- Matrices and reachable areas
    2.5::float8 AS matrix_detour,  -- in place of first_detour, as one pair that needs more has all searched again
    10::float8 AS first_speed_m_per_s;  -- the first region reaches as far as this speed does
COMMENT ON VIEW pathrank._search_settings IS 'One row with the settings of the search for routes, matrices and areas.';
GRANT SELECT ON pathrank._search_settings TO PUBLIC;
