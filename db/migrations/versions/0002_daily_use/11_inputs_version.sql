ALTER TABLE pathrank.model ADD inputs_version integer DEFAULT 1 NOT NULL;
COMMENT ON COLUMN pathrank.model.inputs_version IS 'Which features its weights read; counted for each kind.';
