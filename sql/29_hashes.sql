-- Numbers drawn from users' ids, the same on every server and after every restore.

CREATE FUNCTION pathrank.lot(name text) RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ('x' || left(encode(sha256(convert_to(name, 'UTF8')), 'hex'), 12))::bit(48)::bigint / 2 ^ 48;
COMMENT ON FUNCTION pathrank.lot IS 'A number from 0 to 1 for a name, by which splits, samples and folds are drawn.';

CREATE FUNCTION pathrank.driver_key(driver_id text) RETURNS bigint
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(1 + (pathrank.lot(driver_id) * 2 ^ 48)::bigint, 0);
COMMENT ON FUNCTION pathrank.driver_key IS 'The number by which models know a driver; 0 for none.';
