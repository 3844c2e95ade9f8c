-- Unless the transaction is REPEATABLE READ, pgRouting reads the tables as they are now, and its caller as they were when
-- the statement began. A search whose costs a new map or model deleted in between finds nothing, and must be made again.

CREATE FUNCTION pathrank._is_deleted(VARIADIC cost_set_ids integer[]) RETURNS boolean
LANGUAGE plpgsql VOLATILE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN EXISTS (SELECT FROM unnest(cost_set_ids) AS used WHERE used NOT IN (SELECT id FROM cost_set) AND used IS NOT NULL);
END $$;
COMMENT ON FUNCTION pathrank._is_deleted IS 'Whether any of these cost sets is gone by now.';

CREATE FUNCTION pathrank._ask_again(question text) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN QUERY EXECUTE question;
END $$;
COMMENT ON FUNCTION pathrank._ask_again IS 'A query''s rows, from the tables as they are now.';
