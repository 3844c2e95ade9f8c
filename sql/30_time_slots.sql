-- Costs and travel times vary over the week in six slots.

CREATE VIEW pathrank.time_slot_name (slot, name) AS
VALUES (1, 'any time'), (2, 'night, 22 to 6'), (3, 'weekday morning, 6 to 10'), (4, 'weekday midday, 10 to 16'),
       (5, 'weekday afternoon, 16 to 19'), (6, 'evening, 19 to 22, and weekend days');
COMMENT ON VIEW pathrank.time_slot_name IS 'The time slots, in the local time of the roads.';
COMMENT ON COLUMN pathrank.time_slot_name.slot IS 'What pathrank.time_slot() returns.';
COMMENT ON COLUMN pathrank.time_slot_name.name IS 'The hours that it covers.';

CREATE FUNCTION pathrank._local_time_slot(local_time timestamp) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN local_time IS NULL OR NOT isfinite(local_time) THEN 1
    WHEN local_time::time < '06:00' OR local_time::time >= '22:00' THEN 2
    WHEN local_time::time >= '19:00' OR date_part('isodow', local_time) > 5 THEN 6
    WHEN local_time::time < '10:00' THEN 3
    WHEN local_time::time < '16:00' THEN 4
    ELSE 5
END;
COMMENT ON FUNCTION pathrank._local_time_slot IS 'The time slot of a time on the local clock.';

CREATE FUNCTION pathrank.time_slot(depart_at timestamptz) RETURNS integer
LANGUAGE sql STABLE PARALLEL SAFE
RETURN pathrank._local_time_slot(depart_at AT TIME ZONE (SELECT time_zone FROM pathrank.network));
COMMENT ON FUNCTION pathrank.time_slot IS
    'The time slot of an instant: the index into the arrays of edge_cost and turn_cost. 1 for null.';
