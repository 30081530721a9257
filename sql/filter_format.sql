-- Values that the first release wrote. Users have them in tables: never change a line of this
-- file, whatever later releases write. Each must hold its keys and turn away one that it lacks.

-- empty
SELECT
    '5047534601006aca30e539fe325807000000696e74656765720000000000000000000000000001000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 1) AS other
FROM (SELECT 1 WHERE false) q(k);

-- list
SELECT
    '5047534601007eed1969b99d3f1f07000000696e746567657200000000000000000000000001010400000000'
    '000000fbffffffffffffff08eda2048fddfbffffffffff7f000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 4) AS other
FROM (SELECT * FROM unnest('{-5,3,70000,9223372036854775807}'::bigint[])) q(k);

-- bitmap
SELECT
    '504753460100296aecedc45898a107000000696e746567657200000000000000000000000002013600000000'
    '000000f6ffffffffffffff950000000000000000000000000040922449922449922449922449922449922449'
    '92240000000000000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 0) AS other
FROM (SELECT generate_series(-10, 150, 3)) q(k);

-- bloom
SELECT
    '504753460100be306acf3ee7606b07000000696e746567657200000000000000000000000003012900000000'
    '000000c4d2cefeffffffff3c2d310100000000011501004c786cfcffffffff2503bd0a32da490628bb54091d'
    'c2d952b7ac8202844719c9c8199a51d110936b8ae6bae75afe0d78c8b06368227d1ecffe43c295422b677b2e'
    'e4e3a5efd42d070000f8ff7f000000000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 1) AS other
FROM (SELECT i * 1000003::bigint FROM generate_series(-20, 20) i) q(k);

-- date
SELECT
    '504753460100fca9f99b8cfa2cdd040000006461746500000000000000000000000001010100000000000000'
    '7922000000000000000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', date '2024-03-01') AS other
FROM (SELECT date '2024-02-29') q(k);

-- timestamptz
SELECT
    '5047534601002bfba3549123d36b0b00000074696d657374616d70747a000000000000000000000000010101'
    '00000000000000001078c482b50200000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', timestamptz '2024-02-29 12:00+01') AS other
FROM (SELECT timestamptz '2024-02-29 12:00+00') q(k);

-- text
SELECT
    '504753460100fa510dc15446739904000000746578740700000064656661756c740400000055544638000000'
    '000100030000000000000099e9d85137db46efdf8beeb686959fc828efc982f6c5fdaaff4c01030000000000'
    '05000000736965766502000000c3a9'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 'e') AS other
FROM (SELECT * FROM unnest(ARRAY['', 'sieve', U&'\00E9'])) q(k);

-- text bloom
SELECT
    '50475346010071e9faacadd692e404000000746578740700000064656661756c740400000055544638000000'
    '0003001d000000000000000000000000000080ffffffffffffff7f010000000000000000000000301630a630'
    '22d2127208873095816b302c120d3a28b44a203461bca43b14bc12030e1752086cd1013205d02388999a0614'
    'c21607134e10252e960858de45c210020200020000006b31020000006b39'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 'k0') AS other
FROM (SELECT 'k' || generate_series(1, 30)) q(k);

-- bpchar
SELECT
    '504753460100965d0920f2fe1483060000006270636861720700000064656661756c74040000005554463800'
    '00000001000100000000000000614ad092ca08f7650101000400000061622020'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 'a'::bpchar) AS other
FROM (SELECT 'ab  '::bpchar) q(k);

-- uuid
SELECT
    '5047534601000b04fe9891c24a0c040000007575696400000000000000000000000001000100000000000000'
    '9f0aa4b43c1810bf010100100000000cc175b9c0f1b6a831c399e269772661'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', md5('b')::uuid) AS other
FROM (SELECT md5('a')::uuid) q(k);

-- numeric
SELECT
    '5047534601009876f4caaa51f5f0070000006e756d6572696300000000000000000000000001000400000000'
    '000000b52214dfd6ac91ace8abe49089d2ebd72fe38ecbf68893a9df23808003010400080000000000000000'
    '0000000e0000000003000140000003000109291a7c0a0000000001000a0000000000010800000000000000c0'
    '000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 12345.678) AS other
FROM (SELECT * FROM unnest('{0,-12345.678,1e40,NaN}'::numeric[])) q(k);

-- float
SELECT
    '504753460100305353ec1bf0ae1305000000666c6f6174000000000000000000000000010003000000000000'
    '0000000000000000009ab3e6cc99b3e6dc3fe6cc99b3e6cc999f400103000800000080000000000000000800'
    '00003fb999999999999a080000007ff8000000000000'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', 0.2::float8) AS other
FROM (SELECT * FROM unnest('{-0,0.1,NaN}'::float8[])) q(k);

-- interval
SELECT
    '5047534601000ad6898a1ef4629708000000696e74657276616c000000000000000000000000010001000000'
    '00000000c0065ebb211c00000101001000000000000000002dc6c0fffffffe0000000c'::sieve.filter AS f \gset
SELECT (sieve.filter_describe(:'f')).kind, bool_and(sieve.might_contain(:'f', k)) AS holds,
       sieve.might_contain(:'f', interval '1 year') AS other
FROM (SELECT interval '1 year -2 days 3 seconds') q(k);
