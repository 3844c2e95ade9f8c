-- A closure becomes a place. Stored ones keep the edges that they close today.
ALTER TABLE pathrank.closure
    ALTER road_id DROP NOT NULL,
    ADD geom geometry(Geometry, 4326),
    ADD both_ways boolean DEFAULT true NOT NULL,
    ADD speed_factor float8,
    ADD CONSTRAINT closure_speed_factor_check CHECK (speed_factor BETWEEN 0.01 AND 1);
COMMENT ON TABLE pathrank.closure IS 'A place that is closed, or slow, for a vehicle that would be there in the period.';
COMMENT ON COLUMN pathrank.closure.road_id IS 'A value of edge.road_id. Without geom, the whole road is the place.';
COMMENT ON COLUMN pathrank.closure.geom IS 'A line closes the roads that it runs along, a polygon those inside it, and a point the link under it.';
COMMENT ON COLUMN pathrank.closure.both_ways IS 'If false, only the direction of the line.';
COMMENT ON COLUMN pathrank.closure.speed_factor IS 'Null closes the road; 0.5 leaves it open at half its speed.';

CREATE TABLE pathrank.closure_edge (
    closure_id integer NOT NULL,
    edge_id integer NOT NULL,
    from_fraction float8 NOT NULL,
    to_fraction float8 NOT NULL,
    CONSTRAINT closure_edge_pkey PRIMARY KEY (closure_id, edge_id),
    CONSTRAINT closure_edge_closure_id_fkey FOREIGN KEY (closure_id) REFERENCES pathrank.closure (id) ON DELETE CASCADE ON UPDATE CASCADE
);
COMMENT ON TABLE pathrank.closure_edge IS 'The parts of edges that each closure covers. PathRank fills it.';
COMMENT ON COLUMN pathrank.closure_edge.closure_id IS 'The closure.';
COMMENT ON COLUMN pathrank.closure_edge.edge_id IS 'Refers to edge.id.';
COMMENT ON COLUMN pathrank.closure_edge.from_fraction IS 'How far along the edge the part starts, 0 to 1.';
COMMENT ON COLUMN pathrank.closure_edge.to_fraction IS 'How far along the edge it ends.';

INSERT INTO pathrank.closure_edge SELECT closure.id, edge.id, 0, 1 FROM pathrank.closure JOIN pathrank.edge USING (road_id);
UPDATE pathrank.closure SET (geom, both_ways) = (
    SELECT ST_Collect(edge.geom ORDER BY edge.id) FILTER (WHERE (edge.id > reverse.id AND reverse.road_id = edge.road_id) IS NOT TRUE),
           bool_or(reverse.road_id <> edge.road_id) IS NOT TRUE
    FROM pathrank.edge LEFT JOIN pathrank.edge AS reverse ON reverse.id = edge.reverse_id
    WHERE edge.road_id = closure.road_id AND edge.id = edge.original_id
);

CREATE INDEX edge_excludable_idx ON pathrank.edge (id) WHERE is_toll OR is_ferry OR road_class IN ('motorway', 'motorway_link');

ALTER TABLE pathrank.route_query
    ADD rules_in_force text[] DEFAULT '{}' NOT NULL,
    ADD exclude text[] DEFAULT '{}' NOT NULL,
    ADD CONSTRAINT route_query_exclude_check CHECK (exclude <@ '{toll,ferry,motorway}');
UPDATE pathrank.route_query SET rules_in_force = closed_roads, closed_roads = '{}' WHERE closed_roads <> '{}';
COMMENT ON COLUMN pathrank.route_query.rules_in_force IS 'The closures and timed bans that its search knew of; PathRank sets it.';
COMMENT ON COLUMN pathrank.route_query.closed_roads IS 'Values of edge.road_id that its routes may not use.';
COMMENT ON COLUMN pathrank.route_query.exclude IS 'Kinds of road that its routes may not use: ''toll'', ''ferry'' and ''motorway''.';

ALTER TABLE pathrank.ranked_path ADD travel_time_mean_s float8, ADD note text;
COMMENT ON COLUMN pathrank.ranked_path.travel_time_mean_s IS 'The mean time, which is the one to add up.';
COMMENT ON COLUMN pathrank.ranked_path.note IS 'What was not done as asked, such as an end that was moved.';
UPDATE pathrank.ranked_path SET travel_time_mean_s = travel_time_s * coalesce((
    SELECT (time_profile #> '{between_points,mean_factor}')::float8 FROM pathrank.cost_set
    WHERE purpose = 'final' ORDER BY id DESC LIMIT 1
), 1);
