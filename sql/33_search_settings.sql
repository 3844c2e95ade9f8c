-- The settings of the search. docs/method.md draws the regions that they shape.

CREATE VIEW pathrank._search_settings AS
SELECT
    -- Snapping
    30::float8 AS snap_slack_m,
    -- The grid
    500::float8 AS band_m,
    300::float8 AS least_cell_m,
    20 AS most_columns,
    6 AS fewest_columns,
    -- The reach that a turn needs
    100::float8 AS least_reach_m,
    0.3::float8 AS reach_share,
    9::float8 AS margin_growth,
    -- The cheapest path
    100::float8 AS near_end_m,
    2::float8 AS first_detour,
    800::float8 AS first_slack_m,
    3::float8 AS widening,
    1e8::float8 AS whole_map_m,
    20000::float8 AS far_m,
    -- The layers of noise
    0.12::float8 AS margin_share,
    350::float8 AS margin_slack_m,
    0.9::float8 AS far_reach_share,
    600::float8 AS closure_radius_m,
    2::float8 AS closure_detour,
    3000::float8 AS closure_slack_m,
    1.3::float8 AS usual_cost_factor,
    0.75::float8 AS guide_share,
    20000 AS turns_per_call,
    -- Matrices and reachable areas
    2.5::float8 AS matrix_detour,
    10::float8 AS first_speed_m_per_s;
COMMENT ON VIEW pathrank._search_settings IS 'One row with the settings of the search for routes, matrices and areas.';
COMMENT ON COLUMN pathrank._search_settings.snap_slack_m IS 'Roads this much farther from a point than the nearest may start or end a route.';
COMMENT ON COLUMN pathrank._search_settings.band_m IS 'The height of a row of cells, as in turn_cost.band.';
COMMENT ON COLUMN pathrank._search_settings.least_cell_m IS 'Cells are at least this wide.';
COMMENT ON COLUMN pathrank._search_settings.most_columns IS 'Columns across one region alone. Among n regions, this over the square root of n.';
COMMENT ON COLUMN pathrank._search_settings.fewest_columns IS 'Columns across a region, however many regions there are.';
COMMENT ON COLUMN pathrank._search_settings.least_reach_m IS 'The reach that a turn needs anywhere but close to an end.';
COMMENT ON COLUMN pathrank._search_settings.reach_share IS 'A turn must reach this share of its distance from the nearer end.';
COMMENT ON COLUMN pathrank._search_settings.margin_growth IS 'At a region''s rim, that share is larger by this many times itself.';
COMMENT ON COLUMN pathrank._search_settings.near_end_m IS 'Every turn this close to an end is loaded for the cheapest path.';
COMMENT ON COLUMN pathrank._search_settings.first_detour IS 'The first region holds paths of this many times the straight distance.';
COMMENT ON COLUMN pathrank._search_settings.first_slack_m IS 'Added to that length.';
COMMENT ON COLUMN pathrank._search_settings.widening IS 'A region that holds no path grows by this factor, until its detour is far_m.';
COMMENT ON COLUMN pathrank._search_settings.whole_map_m IS 'The span after that, which holds every road.';
COMMENT ON COLUMN pathrank._search_settings.far_m IS 'Between ends this far apart, reach counts even by the map''s own speeds.';
COMMENT ON COLUMN pathrank._search_settings.margin_share IS 'The noisy layers'' region holds the cheapest path, and a margin of this share.';
COMMENT ON COLUMN pathrank._search_settings.margin_slack_m IS 'Added to that margin.';
COMMENT ON COLUMN pathrank._search_settings.far_reach_share IS 'In place of reach_share in those layers, between ends over far_m apart.';
COMMENT ON COLUMN pathrank._search_settings.closure_radius_m IS 'Every turn this close to a closed edge is loaded for those layers.';
COMMENT ON COLUMN pathrank._search_settings.closure_detour IS 'A closure counts if a path of this many times the straight distance could pass it.';
COMMENT ON COLUMN pathrank._search_settings.closure_slack_m IS 'Added to that length.';
COMMENT ON COLUMN pathrank._search_settings.usual_cost_factor IS 'A metre''s usual learned cost over its lowest. As a guide, it halves the work of A*.';
COMMENT ON COLUMN pathrank._search_settings.guide_share IS 'A path under this share of the usual cost is guided by this share of its own.';
COMMENT ON COLUMN pathrank._search_settings.turns_per_call IS 'Layers share a call while turns times queries times layers stay near this.';
COMMENT ON COLUMN pathrank._search_settings.matrix_detour IS 'A matrix''s first_detour. It is larger, as one pair that needs more has all searched again.';
COMMENT ON COLUMN pathrank._search_settings.first_speed_m_per_s IS 'An area''s first region reaches as far as this speed does.';
GRANT SELECT ON pathrank._search_settings TO PUBLIC;
