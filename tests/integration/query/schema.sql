DROP DATABASE IF EXISTS app; CREATE DATABASE app CHARACTER SET utf8mb4; USE app;
CREATE TABLE users (id BIGINT PRIMARY KEY, email VARCHAR(40) NOT NULL UNIQUE, name VARCHAR(40) NOT NULL,
  active BIT NOT NULL, meta JSON, manager_id BIGINT, unread INT NOT NULL DEFAULT 0);
CREATE TABLE posts (id BIGINT PRIMARY KEY, user_id BIGINT, title VARCHAR(40) NOT NULL,
  state ENUM('draft', 'live') NOT NULL, published TINYINT(1) NOT NULL, created_at DATETIME(6) NOT NULL,
  deleted_at TIMESTAMP NULL, loud VARCHAR(40) AS (UPPER(title)) VIRTUAL, unread INT NOT NULL DEFAULT 0);
CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, unread INT NOT NULL DEFAULT 0);
CREATE TABLE post_tag (post_id BIGINT, tag_id INT, PRIMARY KEY (post_id, tag_id));
CREATE TABLE comments (id INT PRIMARY KEY, commentable_type VARCHAR(40) NOT NULL, commentable_id BIGINT,
  object_pk VARCHAR(20), email VARCHAR(40), body TEXT, score DECIMAL(4, 1), unread INT NOT NULL DEFAULT 0);
CREATE VIEW post_totals AS SELECT p.id, p.user_id, COUNT(t.tag_id) tags FROM posts p
  LEFT JOIN post_tag t ON t.post_id = p.id GROUP BY p.id;
CREATE ALGORITHM = TEMPTABLE VIEW busy_posts AS SELECT * FROM post_totals WHERE tags > 0;
INSERT INTO users VALUES (1, 'ann@x', 'Ann', 1, '{"city": "Oslo"}', NULL, 0), (2, 'bob@x', 'Bob', 1, NULL, 1, 0),
  (3, 'zoé@x', 'Zoé', 0, '{}', 1, 0);
INSERT INTO posts (id, user_id, title, state, published, created_at) VALUES (1, 1, 'one', 'live', 1, '2020-01-01'),
  (2, 1, 'two', 'draft', 0, '2020-01-02'), (3, 2, 'three', 'live', 1, '2021-01-03'), (4, NULL, 'four', 'live', 1, '2021-01-04');
INSERT INTO tags VALUES (1, 'red', 0), (2, 'green', 0), (3, 'blue', 0);
INSERT INTO post_tag VALUES (1, 1), (1, 2), (3, 2);
INSERT INTO comments VALUES (1, 'App\\Models\\Post', 1, '1', 'ANN@x', 'a', 1, 0), (2, 'Post', 1, '01', 'zoe@x', 'b', 2, 0),
  (3, 'post ', 3, '3', NULL, 'c', NULL, 0), (4, 'User', 1, 'x', 'bob@x', 'd', 4, 0);
