-- Numbers drawn from users' ids, the same on every server and after every restore.

CREATE FUNCTION pathrank._sample_key(name text) RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ('x' || left(encode(sha256(convert_to(name, 'UTF8')), 'hex'), 12))::bit(48)::bigint / 2 ^ 48;
COMMENT ON FUNCTION pathrank._sample_key IS 'A stable number from 0 to 1 for a name, by which trips are sampled.';

CREATE FUNCTION pathrank._driver_key(driver_id text) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(1 + (pathrank._sample_key(driver_id) * 2 ^ 48)::bigint, 0);
COMMENT ON FUNCTION pathrank._driver_key IS 'The number by which models know a driver; 0 for none.';
