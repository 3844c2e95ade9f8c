ALTER TABLE pathrank.route_query
    ADD from_heading double precision,
    ADD to_heading double precision,
    ADD CONSTRAINT route_query_headings_check CHECK (from_heading BETWEEN 0 AND 360 AND to_heading BETWEEN 0 AND 360);
COMMENT ON COLUMN pathrank.route_query.from_heading IS 'The direction of travel at the origin, in degrees clockwise from north.';
COMMENT ON COLUMN pathrank.route_query.to_heading IS 'The direction of travel at the destination.';

ALTER TABLE pathrank.candidate_path
    ADD start_error_deg double precision,
    ADD end_error_deg double precision,
    ADD layer_bits integer DEFAULT 1 NOT NULL;
COMMENT ON COLUMN pathrank.candidate_path.start_error_deg IS 'Between the path''s start and the heading, if one was used.';
COMMENT ON COLUMN pathrank.candidate_path.end_error_deg IS 'Between the path''s end and the heading, if one was used.';
COMMENT ON COLUMN pathrank.candidate_path.layer_bits IS 'Bit n is set if layer n of the search found it, up to 30.';

-- The searches that are there get true, and later ones false.
ALTER TABLE pathrank.candidate_search ADD is_outdated boolean DEFAULT true NOT NULL;
ALTER TABLE pathrank.candidate_search ALTER is_outdated SET DEFAULT false;
COMMENT ON COLUMN pathrank.candidate_search.is_outdated IS 'It was made by an earlier release, and is made again when needed.';

ALTER TABLE pathrank.ranked_path ADD chance double precision, ADD known_share double precision;
COMMENT ON COLUMN pathrank.ranked_path.chance IS 'That a driver takes this very route; it does not depend on the other routes.';
COMMENT ON COLUMN pathrank.ranked_path.known_share IS 'The share of its length that at least 3 trips drove.';

ALTER TABLE pathrank.edge ADD is_grade_separated boolean DEFAULT false NOT NULL;
COMMENT ON COLUMN pathrank.edge.is_grade_separated IS 'In a tunnel or on a bridge, where nobody boards.';
