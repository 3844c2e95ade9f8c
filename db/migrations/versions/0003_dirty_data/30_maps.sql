ALTER TABLE pathrank.trip ADD loaded_road_ids text[], ADD earlier_line geometry(MultiLineString, 4326);
COMMENT ON COLUMN pathrank.trip.loaded_road_ids IS 'road_ids as loaded, once a newer map has changed them.';
COMMENT ON COLUMN pathrank.trip.earlier_line IS
    'Its match on an earlier map, while today''s differs. A trip that came matched follows this line.';
