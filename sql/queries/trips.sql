-- name: network
-- The roads' time zone and extent.
SELECT time_zone, ST_XMin(extent), ST_YMin(extent), ST_XMax(extent), ST_YMax(extent)
FROM network, (SELECT ST_Extent(geom) AS extent FROM edge) AS roads;

-- name: latest_departures
SELECT date_part('epoch', clock_timestamp()), ARRAY(
    SELECT date_part('epoch', depart_at) FROM trip WHERE depart_at IS NOT NULL ORDER BY id DESC LIMIT 1000
);

-- name: unknown_roads
-- The share of the road ids in a source's first paths that the map lacks, and one of them.
SELECT avg((NOT is_known)::integer)::float8, min(road_id) FILTER (WHERE NOT is_known)
FROM (
    SELECT road_id, EXISTS (SELECT FROM edge WHERE edge.road_id = named.road_id) AS is_known
    FROM (SELECT road_ids FROM trip WHERE source_id = %s ORDER BY id LIMIT 1000) AS path,
         unnest(road_ids) AS named (road_id)
) AS roads
HAVING count(*) > 0;

-- name: forgotten
-- The places, from 0, of the trips that `pathrank forget` would have removed.
SELECT DISTINCT place - 1
FROM unnest(%(drivers)b::text[], %(departures)b::float8[], %(arrivals)b::float8[])
     WITH ORDINALITY AS new (driver_id, depart_s, arrive_s, place)
JOIN forgotten
  ON (driver_digest IS NULL OR driver_digest = sha256(convert_to(driver_id, 'UTF8')))
 AND (since IS NULL OR to_timestamp(arrive_s) >= since)
 AND (before IS NULL OR to_timestamp(depart_s) < before)
 AND (depart_s IS NULL OR to_timestamp(depart_s) NOT BETWEEN forgotten_at AND greatest(forgotten_at, clock_timestamp()));

-- name: known_digests
SELECT digest
FROM unnest(%b::uuid[]) AS new (digest)
CROSS JOIN LATERAL (SELECT FROM trip WHERE trip.digest = new.digest LIMIT 1) AS stored;

-- name: neighbours
-- For each new trip, by its place from 0, the stored trips of its driver that it overlaps or could continue.
-- With no driver, those of another source that begin or end in the same second may be copies under other ids.
-- OFFSET 0 keeps each search on its index, as the table's statistics are stale during a load.
WITH new AS (
    SELECT place - 1 AS place, name, source_id, driver_id, to_timestamp(depart_s) AS depart_at,
           to_timestamp(arrive_s) AS arrive_at
    FROM unnest(%(names)b::text[], %(sources)b::integer[], %(drivers)b::text[], %(departures)b::float8[], %(arrivals)b::float8[])
         WITH ORDINALITY AS given (name, source_id, driver_id, depart_s, arrive_s, place)
    WHERE depart_s IS NOT NULL
)
SELECT place, old.id
FROM new
CROSS JOIN LATERAL (
    SELECT id, driver_id, depart_at, arrive_at FROM trip WHERE name = new.name OFFSET 0
) AS old
WHERE name IS NOT NULL
  AND old.driver_id IS NOT DISTINCT FROM new.driver_id
  AND old.arrive_at >= new.depart_at - make_interval(secs => %(id_gap_s)s)
  AND old.depart_at <= new.arrive_at + make_interval(secs => %(id_gap_s)s)
UNION
SELECT place, old.id
FROM new
CROSS JOIN LATERAL (
    SELECT id, has_own_name
    FROM trip
    WHERE coalesce(driver_id, '') = coalesce(new.driver_id, '')
      AND arrive_at BETWEEN new.depart_at - make_interval(secs => %(gap_s)s) AND new.arrive_at + interval '24 hours'
      AND depart_at <= new.arrive_at + make_interval(secs => %(gap_s)s)
    OFFSET 0
) AS old
WHERE driver_id IS NOT NULL OR (name IS NULL AND NOT old.has_own_name AND arrive_at > depart_at)
UNION
SELECT place, old.id
FROM new
CROSS JOIN LATERAL (
    SELECT id FROM trip
    WHERE coalesce(driver_id, '') = '' AND source_id <> new.source_id
      AND arrive_at BETWEEN new.depart_at - interval '1 s' AND new.arrive_at + interval '1 hour'
      AND (depart_at BETWEEN new.depart_at - interval '1 s' AND new.depart_at + interval '1 s'
           OR arrive_at BETWEEN new.arrive_at - interval '1 s' AND new.arrive_at + interval '1 s')
    OFFSET 0
) AS old
WHERE driver_id IS NULL;

-- name: stored
SELECT name, has_own_name, driver_id, extract(epoch FROM depart_at)::float8, extract(epoch FROM arrive_at)::float8,
       ST_AsBinary(fixes, 'NDR'), source_id, fix_source_ids, coalesce(loaded_road_ids, road_ids), may_start_earlier,
       may_end_later, id, split
FROM trip
WHERE id = ANY (%b::bigint[]);

-- name: merge_seen
-- What learned from a part has learned from the trip that it is now in, and not from one that is gone.
WITH merged (part, whole) AS (
    SELECT * FROM unnest(%(parts)s::bigint[], %(wholes)s::bigint[]) AS given (part, whole) WHERE part <> whole
), costs AS (
    UPDATE cost_set
    SET trip_ids = ARRAY(SELECT DISTINCT coalesce(whole, part) FROM unnest(trip_ids) AS seen (part) LEFT JOIN merged USING (part) ORDER BY 1)
    WHERE trip_ids && ARRAY(SELECT part FROM merged)
)
UPDATE model
SET trip_ids = ARRAY(SELECT DISTINCT coalesce(whole, part) FROM unnest(trip_ids) AS seen (part) LEFT JOIN merged USING (part) ORDER BY 1)
WHERE trip_ids && ARRAY(SELECT part FROM merged);

-- name: road_distances
-- From each point to the nearest road, in metres.
SELECT array_agg(ST_Distance(point::geography, (SELECT geom FROM edge ORDER BY geom <-> point LIMIT 1)::geography, false) ORDER BY place)
FROM unnest(%s::float8[], %s::float8[]) WITH ORDINALITY AS fix (lon, lat, place), ST_Point(lon, lat, 4326) AS point;

-- name: roads_near
-- The lines within so many degrees, east and north, of some points; one for each link.
SELECT ST_AsBinary(geom) FROM edge
WHERE id IN (
    SELECT id FROM unnest(%s::float8[], %s::float8[]) AS fix (lon, lat)
    JOIN edge ON geom && ST_Expand(ST_Point(lon, lat, 4326), %s, %s)
) AND id < coalesce(reverse_id, id + 1);

-- name: is_forgotten_driver
SELECT EXISTS (SELECT FROM forgotten WHERE driver_digest = sha256(convert_to(%s, 'UTF8')));

-- name: source_drivers
-- The files whose trips all have one driver, or all none, where no option said so.
SELECT trip_source.id, trip_source.name, min(driver_id)
FROM trip_source
JOIN trip ON source_id = trip_source.id
WHERE trip_source.name !~ '^(table:|frame:|$)' AND options !~ '--driver'
GROUP BY trip_source.id
HAVING min(coalesce(driver_id, '')) = max(coalesce(driver_id, ''));

-- name: vehicle_evidence
-- For each name that files bear: its trips, the share of them that begin during another of its own, and whether
-- any is under way together with a trip of another name.
WITH timed AS (
    SELECT file.name, depart_at, arrive_at,
           depart_at < max(arrive_at) OVER (own ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS overlaps_own,
           depart_at < max(arrive_at) OVER (every ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
               OR arrive_at > lead(depart_at) OVER every AS overlaps_any
    FROM unnest(%(sources)s::integer[], %(names)s::text[]) AS file (source_id, name)
    JOIN trip USING (source_id)
    WINDOW own AS (PARTITION BY file.name ORDER BY depart_at, id), every AS (ORDER BY depart_at, id)
)
SELECT name, count(*), count(*) FILTER (WHERE overlaps_own) / count(*)::float8,
       coalesce(bool_or(overlaps_any AND overlaps_own IS NOT TRUE), false)
FROM timed
GROUP BY name;

-- name: name_drivers
UPDATE trip
SET driver_id = file.name
FROM unnest(%(sources)s::integer[], %(names)s::text[]) AS file (source_id, name)
WHERE trip.source_id = file.source_id AND file.name = ANY (%(vehicles)s::text[]) AND driver_id IS NULL;
