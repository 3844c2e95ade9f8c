-- The names of internal functions start with an underscore.
ALTER FUNCTION pathrank.lot RENAME TO _sample_key;
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'driver_key', 'local_time_slot', 'path_pieces', 'line_part', 'path_totals', 'as_lon_lat', 'plane_point',
        'is_on_earth', 'snap', 'origin_vertex', 'vertex_query', 'measured_cost', 'gap_cost', 'terminal_arcs',
        'cost_noise', 'turns_near', 'main_turns', 'arcs_query', 'has_needless_loop', 'as_candidates', 'past_paths',
        'search_layer', 'search_outward', 'span_around', 'layered_candidates', 'nearest_terminals', 'listed_arcs',
        'corridor_query', 'different_paths', 'top_k_paths', 'path_cost', 'multi_cost_paths',
        'enumerated_candidates', 'find_candidates', 'shared_lengths', 'choose_routes', 'checked_k',
        'edges_of_roads', 'wake_followers', 'reopen_query', 'usual_cost_ratio', 'road_tile'
    ] LOOP
        EXECUTE format('ALTER FUNCTION pathrank.%I RENAME TO %I', name, '_' || name);
    END LOOP;
END $$;
