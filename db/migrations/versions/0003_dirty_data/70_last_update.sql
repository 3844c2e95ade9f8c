CREATE TABLE pathrank.last_update (
    id integer DEFAULT 1 NOT NULL,
    started_at timestamptz NOT NULL,
    finished_at timestamptz,
    error text,
    backend_pid integer NOT NULL,
    CONSTRAINT last_update_pkey PRIMARY KEY (id),
    CONSTRAINT last_update_one_row_check CHECK (id = 1)
);
COMMENT ON TABLE pathrank.last_update IS 'How the last update went. It has at most one row.';
COMMENT ON COLUMN pathrank.last_update.id IS 'Always 1.';
COMMENT ON COLUMN pathrank.last_update.started_at IS 'When it began.';
COMMENT ON COLUMN pathrank.last_update.finished_at IS 'Null while it runs, and if it was killed.';
COMMENT ON COLUMN pathrank.last_update.error IS 'Why it failed, if it did.';
COMMENT ON COLUMN pathrank.last_update.backend_pid IS 'Its session, by which a running update is told from a killed one.';
