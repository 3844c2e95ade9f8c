-- The settings of the search. docs/method.md draws the regions that they shape.

CREATE VIEW pathrank._search_settings AS
SELECT
    -- Snapping
    30::float8 AS snap_slack_m,  -- Roads this much farther from a point than the nearest may start or end a route.
    -- The grid
    500::float8 AS band_m,  -- The height of a row of cells, as in turn_cost.band.
    300::float8 AS least_cell_m,  -- Cells are at least this wide.
    20 AS most_columns,  -- Columns across one region alone. Among n regions, this over the square root of n.
    6 AS fewest_columns,  -- Columns across a region, however many regions there are.
    -- The reach that a turn needs
    100::float8 AS least_reach_m,  -- The reach that a turn needs anywhere but close to an end.
    0.3::float8 AS reach_share,  -- A turn must reach this share of its distance from the nearer end.
    9::float8 AS margin_growth,  -- At a region's rim, that share is larger by this many times itself.
    -- The cheapest path
    100::float8 AS near_end_m,  -- Every turn this close to an end is loaded for the cheapest path.
    2::float8 AS first_detour,  -- The first region holds paths of this many times the straight distance.
    800::float8 AS first_slack_m,  -- Added to that length.
    3::float8 AS widening,  -- A region that holds no path grows by this factor, until its detour is far_m.
    1e8::float8 AS whole_map_m,  -- The span after that, which holds every road.
    20000::float8 AS far_m,  -- Between ends this far apart, reach counts even by the map's own speeds.
    -- The layers of noise
    0.85::float8 AS usual_noise,  -- The logarithm of the largest factor on a stretch's cost.
    0.12::float8 AS margin_share,  -- The noisy layers' region holds the cheapest path, and a margin of this share.
    350::float8 AS margin_slack_m,  -- Added to that margin.
    0.9::float8 AS far_reach_share,  -- In place of reach_share in those layers, between ends over far_m apart.
    0.03::float8 AS far_end_share,  -- Of such a distance. Side streets that near an end make no alternative of their own.
    600::float8 AS closure_radius_m,  -- Every turn this close to a closed edge is loaded for those layers.
    2::float8 AS closure_detour,  -- A closure counts if a path of this many times the straight distance could pass it.
    3000::float8 AS closure_slack_m,  -- Added to that length.
    1.3::float8 AS usual_cost_factor,  -- A metre's usual learned cost over its lowest. As a guide, it halves the work of A*.
    0.75::float8 AS guide_share,  -- A path under this share of the usual cost is guided by this share of its own.
    20000 AS cells_per_call,  -- Layers share a call while cells times queries times layers stay near this.
    7 AS most_layers_per_call,  -- A larger graph takes more memory, and is no quicker.
    -- Matrices and reachable areas
    2.5::float8 AS matrix_detour,  -- A matrix's first_detour. It is larger, as one pair that needs more has all searched again.
    10::float8 AS first_speed_m_per_s;  -- An area's first region reaches as far as this speed does.
GRANT SELECT ON pathrank._search_settings TO PUBLIC;
