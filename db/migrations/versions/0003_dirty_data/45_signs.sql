ALTER TABLE pathrank.edge ADD ref text, ADD destinations text, ADD is_roundabout boolean NOT NULL DEFAULT false;
COMMENT ON COLUMN pathrank.edge.ref IS 'The road''s number, such as A1.';
COMMENT ON COLUMN pathrank.edge.destinations IS 'Where its signs say that it leads.';
COMMENT ON COLUMN pathrank.edge.is_roundabout IS 'Part of a roundabout.';
