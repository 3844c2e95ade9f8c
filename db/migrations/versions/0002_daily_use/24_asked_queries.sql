ALTER TABLE pathrank.route_query ADD asked_by text DEFAULT CURRENT_USER NOT NULL;
COMMENT ON COLUMN pathrank.route_query.asked_by IS 'The role that stored it. Roles take turns in the queue.';
DROP INDEX pathrank.route_query_new_idx, pathrank.route_query_name_idx;
CREATE INDEX route_query_new_idx ON pathrank.route_query (asked_by, id) WHERE status = 'new' AND trip_id IS NULL;
CREATE INDEX route_query_name_idx ON pathrank.route_query (name) WHERE trip_id IS NULL;
-- Only a superuser can delete statistics, so they are first cut down to the least that there can be.
ALTER TABLE pathrank.route_query ALTER name SET STATISTICS 1, ALTER depart_at SET STATISTICS 1, ALTER driver_id SET STATISTICS 1;
ANALYZE pathrank.route_query;
ALTER TABLE pathrank.route_query ALTER name SET STATISTICS 0, ALTER depart_at SET STATISTICS 0, ALTER driver_id SET STATISTICS 0;
