ALTER TABLE pathrank.network ADD last_edge_id integer DEFAULT 0 NOT NULL;
COMMENT ON COLUMN pathrank.network.last_edge_id IS 'The highest id of any earlier map''s edges; none is used again.';
COMMENT ON COLUMN pathrank.edge.id IS 'Key. It outlasts a newer map while the line stays the same.';
