UPDATE users SET name = 'Anna' WHERE id = 1
UPDATE users SET meta = '{"city": "Rome"}' WHERE id = 1
UPDATE users SET active = 0 WHERE id = 2
UPDATE users SET manager_id = 2 WHERE id = 3
UPDATE posts SET title = 'uno' WHERE id = 1
UPDATE posts SET state = 'live' WHERE id = 2
UPDATE posts SET published = 1 WHERE id = 2
UPDATE posts SET created_at = '2019-01-01' WHERE id = 2
UPDATE tags SET name = 'lime' WHERE id = 2
UPDATE comments SET body = CONCAT(body, '!')
UPDATE comments SET score = 3 WHERE id IN (1, 3)
UPDATE comments SET email = 'BOB@X' WHERE id = 2
UPDATE comments SET commentable_type = 'POST' WHERE id = 4
UPDATE comments SET commentable_id = 2, object_pk = '2nd' WHERE id IN (1, 2)
UPDATE users SET name = 'Rob', email = 'rob@x' WHERE id = 2
INSERT INTO post_tag VALUES (2, 3), (4, 1)
UPDATE posts SET user_id = 3 WHERE id = 4
UPDATE posts SET deleted_at = '2022-01-01' WHERE id = 1
UPDATE posts SET user_id = NULL WHERE id = 3
DELETE t, pt FROM tags t JOIN post_tag pt ON pt.tag_id = t.id WHERE t.id = 1
UPDATE comments SET commentable_id = NULL WHERE id = 3
DELETE FROM posts WHERE id IN (2, 4)
DELETE FROM users WHERE id = 1
DELETE FROM tags
