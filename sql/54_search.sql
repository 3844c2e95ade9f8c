-- Finding trips and streets by what people type.

CREATE FUNCTION pathrank._search_key(typed text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- In the C locale lower() knows only ASCII, so the other letters are listed.
RETURN translate(lower(CASE WHEN octet_length(typed) = length(typed) THEN typed ELSE translate(
    replace(regexp_replace(normalize(typed, NFKD), '[\u0300-\u036f\u2010-\u2019]', '', 'g'), 'ß', 'ss'),
    'АБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЄІҐЂЈЉЊЋЏΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣςΤΥΦΧΨΩÆŒŁłØøĐđı',
    'абвгдежзиклмнопрстуфхцчшщъыьэюяєіґђјљњћџαβγδεζηθικλμνξοπρσστυφχψωæœllooddi'
) END), E' \t-_.''', '');
COMMENT ON FUNCTION pathrank._search_key IS
    'A name without what people type differently: case, accents, spaces, hyphens and the like.';

CREATE FUNCTION pathrank._streets_named(typed text) RETURNS TABLE (name text, is_exact boolean)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    -- OFFSET 0 keeps the test above the DISTINCT, so that it runs once a name and not once an edge.
    SELECT name, key = pathrank._search_key(typed)
    FROM (
        SELECT name, pathrank._search_key(name) AS key
        FROM (SELECT DISTINCT name FROM pathrank.edge WHERE name IS NOT NULL) AS street OFFSET 0
    ) AS street
    WHERE pathrank._search_key(typed) <> '' AND NOT EXISTS (
        SELECT FROM unnest(ARRAY(SELECT pathrank._search_key(regexp_split_to_table(typed, '\s+')))) AS word
        WHERE strpos(key, word) = 0
    );
END;
COMMENT ON FUNCTION pathrank._streets_named IS 'The names of roads that hold each of the typed words.';
