-- Finding trips and streets by what people type.

CREATE FUNCTION pathrank._search_key(typed text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- In the C locale lower() knows only ASCII, so the other letters are listed.
-- Six calls of replace() take a third of the time of one translate().
RETURN replace(replace(replace(replace(replace(replace(lower(CASE WHEN octet_length(typed) = length(typed) THEN typed ELSE translate(
    replace(regexp_replace(normalize(typed, NFKD), '[\u0300-\u036f\u2010-\u2019]', '', 'g'), 'ß', 'ss'),
    'АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЄІҐЂЈЉЊЋЏΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣςΤΥΦΧΨΩÆŒŁłØøĐđı',
    'абвгдежзиклмнопрстуфхцчшщъыьэюяєіґђјљњћџαβγδεζηθικλμνξοπρσστυφχψωæœllooddi'
) END), ' ', ''), E'\t', ''), '-', ''), '_', ''), '.', ''), '''', '');
COMMENT ON FUNCTION pathrank._search_key IS
    'A name without what people type differently: case, accents, spaces, hyphens and the like.';

CREATE FUNCTION pathrank._streets_named(typed text) RETURNS TABLE (name text, is_exact boolean, place bigint)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    WITH address AS MATERIALIZED (
        -- Without a house number, such as 12, 12b or 12-14, and without the town after a comma.
        SELECT split_part(btrim(regexp_replace(typed, '(^|[\s,])#?\d+([a-zA-Z]|[-/]\d+)?(?=[\s,]|$)', '\1', 'g'), ' ,'), ',', 1) AS street,
               pathrank._search_key(typed) AS whole_key,
               ARRAY(SELECT pathrank._search_key(regexp_split_to_table(typed, '[\s,]+')) LIMIT 20) AS words
    ), sought AS MATERIALIZED (
        SELECT whole_key, pathrank._search_key(street) AS street_key,
               -- Articles and abbreviations, such as "da" and "Rd", are often typed otherwise.
               ARRAY(SELECT word FROM regexp_split_to_table(street, '\s+') AS one, pathrank._search_key(one) AS word WHERE octet_length(word) > 2) AS long_words,
               ARRAY(SELECT array_to_string(words[a:b], '') FROM generate_subscripts(words, 1) AS a, generate_series(a, cardinality(words)) AS b) AS phrases
        FROM address
    ), fitted AS MATERIALIZED (
        SELECT name, CASE
            WHEN key = '' THEN NULL
            WHEN key = whole_key THEN 1
            WHEN key = street_key THEN 2
            WHEN strpos(key, nullif(whole_key, '')) > 0 THEN 3
            WHEN long_words <> '{}' AND NOT EXISTS (SELECT FROM unnest(long_words) AS word WHERE strpos(key, word) = 0) THEN 4
            WHEN key = ANY (phrases) THEN 5
        END AS fit
        -- OFFSET 0 keeps the tests above the DISTINCT, so that they run once a name and not once an edge.
        FROM sought, (
            SELECT name, pathrank._search_key(name) AS key
            FROM (SELECT DISTINCT name FROM pathrank.edge WHERE name IS NOT NULL) AS street OFFSET 0
        ) AS street
    )
    SELECT name, fit <= 2 AND fit = min(fit) OVER (),
           row_number() OVER (ORDER BY fit, CASE WHEN fit = 5 THEN -length(name) ELSE length(name) END, name)
    FROM fitted WHERE fit IS NOT NULL;
END;
COMMENT ON FUNCTION pathrank._streets_named IS
    'The names of roads that fit a street or an address, best first: those that are it, hold its words, or stand within it.';
