-- The characters that count as white space. The engines disagree on backslashes, so no file here has one.
SELECT ' ' || chr(9) || chr(10) || chr(11) || chr(12) || chr(13) || chr(133) || chr(160) AS blanks
