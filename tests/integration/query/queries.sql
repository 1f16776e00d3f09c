-- users: Django, select_related on the same table
SELECT `users`.`id`, `users`.`name`, T2.`id`, T2.`name` FROM `users` LEFT OUTER JOIN `users` T2 ON (`users`.`manager_id` = T2.`id`) WHERE `users`.`id` = ${id} LIMIT 21
-- posts: Django, prefetch_related
SELECT (`post_tag`.`post_id`) AS `_prefetch_related_val_post_id`, `tags`.`id`, `tags`.`name` FROM `tags` INNER JOIN `post_tag` ON (`tags`.`id` = `post_tag`.`tag_id`) WHERE `post_tag`.`post_id` IN (${id})
-- users: Django, annotate
SELECT `users`.`id`, COUNT(DISTINCT CASE WHEN `posts`.`published` = True THEN `posts`.`id` ELSE NULL END) AS `n`, COALESCE(MAX(`posts`.`title`), '') AS `last` FROM `users` LEFT OUTER JOIN `posts` ON (`users`.`id` = `posts`.`user_id`) WHERE `users`.`id` = ${id} GROUP BY `users`.`id` ORDER BY NULL
-- users: Django, an aggregate with a filter
SELECT COUNT(CASE WHEN `posts`.`id` IN (SELECT U0.`post_id` AS `post` FROM `post_tag` U0) THEN `posts`.`id` ELSE NULL END) AS `c` FROM `users` LEFT OUTER JOIN `posts` ON (`users`.`id` = `posts`.`user_id`) WHERE `users`.`id` = ${id} GROUP BY `users`.`id` ORDER BY NULL
-- users: SQLAlchemy, any_
SELECT posts.title FROM posts WHERE posts.user_id = ${id} AND posts.id = ANY (SELECT post_tag.post_id FROM post_tag)
-- users: Django, exclude
SELECT `posts`.`title` FROM `posts` WHERE (`posts`.`user_id` = ${id} AND NOT (EXISTS(SELECT 1 AS `a` FROM `post_tag` U1 INNER JOIN `tags` U2 ON (U1.`tag_id` = U2.`id`) WHERE (U2.`name` LIKE BINARY '%reen%' AND U1.`post_id` = (`posts`.`id`)) LIMIT 1)))
-- users: Django, Subquery with OuterRef
SELECT (SELECT U0.`title` FROM `posts` U0 WHERE U0.`user_id` = (`users`.`id`) ORDER BY U0.`created_at` IS NULL, U0.`created_at` DESC LIMIT 1) AS `newest` FROM `users` WHERE `users`.`id` = ${id}
-- users: Django, count of a slice
SELECT COUNT(*) FROM (SELECT DISTINCT `posts`.`id` AS `col1` FROM `posts` INNER JOIN `post_tag` ON (`posts`.`id` = `post_tag`.`post_id`) WHERE `posts`.`user_id` = ${id} LIMIT 20) subquery
-- users: Django, dates
SELECT CAST(DATE_FORMAT(CONVERT_TZ(`posts`.`created_at`, '+00:00', '+01:00'), '%Y-%m-01 00:00:00') AS DATETIME) AS `month`, CAST(`posts`.`published` AS signed integer) AS `p` FROM `posts` WHERE (`posts`.`user_id` = ${id} AND EXTRACT(YEAR FROM `posts`.`created_at`) BETWEEN 2020 AND 2030 AND `posts`.`created_at` > (`posts`.`created_at` - INTERVAL 1 MICROSECOND))
-- posts: Django, a generic relation by text
SELECT `comments`.`body` FROM `comments` WHERE (`comments`.`object_pk` = ${id} AND `comments`.`commentable_type` LIKE '%post%')
-- users: Django, a filter on a window
SELECT `col1` FROM ( SELECT * FROM ( SELECT `posts`.`title` AS `col1`, ROW_NUMBER() OVER (PARTITION BY `posts`.`user_id` ORDER BY `posts`.`created_at` DESC) AS `qual0` FROM `posts` WHERE `posts`.`user_id` IN (${id}) ) `qualify` WHERE `qual0` <= 1 ) `qualify_mask`
-- users: Laravel, withCount, withSum and withExists
select `users`.`name`, (select count(*) from `posts` where `users`.`id` = `posts`.`user_id` and `posts`.`deleted_at` is null) as `posts_count`, (select sum(`comments`.`score`) from `comments` where `users`.`email` = `comments`.`email`) as `comments_sum_score`, exists(select * from `users` as `laravel_reserved_0` where `users`.`id` = `laravel_reserved_0`.`manager_id`) as `reports_exists` from `users` where `users`.`id` = ${id} limit 1
-- posts: Laravel, morphMany
select `body` from `comments` where `comments`.`commentable_type` = 'App\\Models\\Post' and `comments`.`commentable_id` = ${id} and `comments`.`commentable_id` is not null
-- tags: Laravel, belongsToMany with a page
select `posts`.`title`, `post_tag`.`tag_id` as `pivot_tag_id` from `posts` inner join `post_tag` on `posts`.`id` = `post_tag`.`post_id` where `post_tag`.`tag_id` = ${id} and `published` = ? and `posts`.`deleted_at` is null order by `created_at` desc limit ? offset 0
-- users: Laravel, whereHas and whereDoesntHave
select `title` from `posts` where `user_id` = ${id} and exists (select * from `tags` inner join `post_tag` on `tags`.`id` = `post_tag`.`tag_id` where `posts`.`id` = `post_tag`.`post_id` and `name` = 'GREEN') and not exists (select * from `comments` where `posts`.`id` = `comments`.`commentable_id` and `comments`.`commentable_type` = 'Post' and `score` > 2)
-- users: Laravel, latestOfMany
select `posts`.`title` from `posts` inner join (select MAX(`posts`.`id`) as `id_aggregate`, `posts`.`user_id` from `posts` where `posts`.`user_id` in (${id}) group by `posts`.`user_id`) as `latestOfMany` on `latestOfMany`.`id_aggregate` = `posts`.`id` and `latestOfMany`.`user_id` = `posts`.`user_id`
-- posts: Laravel, a JSON path
select json_unquote(json_extract(`meta`, '$."city"')) as `city` from `users` where `id` = ${user_id} and (json_contains(`meta`, '"Oslo"', '$."city"') or 0 = 1)
-- users: Laravel, union
(select `title` from `posts` where `user_id` = ${id} order by `id` limit 5) union (select `body` from `comments` where `email` = ${email}) order by 1 asc
-- users: Rails, has_many through
SELECT DISTINCT `tags`.`name` FROM `tags` INNER JOIN `post_tag` ON `tags`.`id` = `post_tag`.`tag_id` INNER JOIN `posts` ON `post_tag`.`post_id` = `posts`.`id` WHERE `posts`.`user_id` = ${id} AND `posts`.`published` = TRUE /*action='show',application='Shop'*/
-- posts: Rails, eager_load of a polymorphic association
SELECT /*+ MAX_EXECUTION_TIME(5000) */ `posts`.`id` AS t0_r0, `comments`.`body` AS t1_r0 FROM `posts` LEFT OUTER JOIN `comments` ON `comments`.`commentable_type` = 'Post' AND `comments`.`commentable_id` = `posts`.`id` WHERE `posts`.`id` = ${id} ORDER BY FIELD(`posts`.`state`, 'live', 'draft')
-- users: Rails, where.missing and exists?
SELECT 1 AS one FROM `posts` LEFT OUTER JOIN `post_tag` ON `post_tag`.`post_id` = `posts`.`id` WHERE `posts`.`user_id` = ${id} AND `post_tag`.`tag_id` IS NULL LIMIT 1
-- tags: Rails, with and a subquery
WITH `live` AS (SELECT `posts`.* FROM `posts` WHERE `posts`.`state` = 'live') SELECT `users`.`name` FROM `users` WHERE `users`.`id` IN (SELECT `live`.`user_id` FROM `live` INNER JOIN `post_tag` ON `post_tag`.`post_id` = `live`.`id` WHERE `post_tag`.`tag_id` = ${id})
-- users: Prisma, _count
SELECT `app`.`users`.`id`, COALESCE(`aggr_selection_0_Post`.`_aggr_count_posts`, 0) AS `_aggr_count_posts` FROM `app`.`users` LEFT JOIN (SELECT `app`.`posts`.`user_id`, COUNT(*) AS `_aggr_count_posts` FROM `app`.`posts` WHERE 1=1 GROUP BY `app`.`posts`.`user_id`) AS `aggr_selection_0_Post` ON (`app`.`users`.`id` = `aggr_selection_0_Post`.`user_id`) WHERE (`app`.`users`.`id` = ${id} AND 1=1) LIMIT ? OFFSET 0
-- users: Prisma, none
SELECT `app`.`users`.`name` FROM `app`.`users` WHERE (`app`.`users`.`id` = ${id} AND (`app`.`users`.`id`) NOT IN (SELECT `t1`.`user_id` FROM `app`.`posts` AS `t1` WHERE (`t1`.`state` = 'draft' AND `t1`.`user_id` IS NOT NULL)))
-- users: Prisma, relationJoins, on MySQL
SELECT `t1`.`id`, (SELECT COALESCE(JSON_ARRAYAGG(`__prisma_data__`), CONVERT('[]', JSON)) AS `__prisma_data__` FROM (SELECT `t4`.`__prisma_data__` FROM (SELECT JSON_OBJECT('id', `t3`.`id`, 'title', `t3`.`title`) AS `__prisma_data__` FROM (SELECT `t2`.* FROM `app`.`posts` AS `t2` WHERE `t1`.`id` = `t2`.`user_id` /* root select */) AS `t3` /* inner select */) AS `t4` LIMIT 9223372036854775807 /* middle select */) AS `t5` /* outer select */) AS `posts` FROM `app`.`users` AS `t1` WHERE `t1`.`id` = ${id}
-- posts: Hibernate 6, join fetch
select p1_0.id,p1_0.title,t1_1.name,u1_0.name from posts p1_0 left join (post_tag t1_0 join tags t1_1 on t1_1.id=t1_0.tag_id) on p1_0.id=t1_0.post_id left join users u1_0 on u1_0.id=p1_0.user_id and (u1_0.active=1) where p1_0.id=${id} and (p1_0.deleted_at is null)
-- users: Hibernate 6, a page, on MariaDB
select p1_0.title from posts p1_0 where p1_0.user_id=${id} and lower(p1_0.title) like replace('%o%','\\','\\\\') escape '!' order by p1_0.created_at desc offset 0 rows fetch first ? rows only
-- users: Hibernate 6, a lock, on MySQL
select p1_0.title from posts p1_0 where p1_0.user_id=${id} for share of p1_0 nowait
-- tags: Hibernate 5, implicit joins
select user2_.name as col_0_0_, count(post1_.id) as col_1_0_ from post_tag posttag0_ cross join posts post1_ cross join users user2_ where posttag0_.post_id=post1_.id and post1_.user_id=user2_.id and posttag0_.tag_id=${id} group by user2_.name having count(*)>0 limit 0, ?
-- users: a view on a view with an aggregate
SELECT id, tags FROM busy_posts WHERE user_id = ${id}
-- tags: a generated column
SELECT loud FROM posts JOIN post_tag ON post_id = id WHERE tag_id = ${id}
-- comments: a tie by text that ignores case and accents
SELECT name FROM users WHERE email = ${email}
-- users: functions with grammars of their own
SELECT GROUP_CONCAT(DISTINCT TRIM(BOTH _utf8mb4 'o' FROM title) ORDER BY title DESC SEPARATOR '; ') a, MAX(SUBSTRING(CONVERT(title USING latin1) FROM 2 FOR 2)) b, SUM(IF(state IN ('live'), id MOD 2, id DIV 2)) c, MIN(CAST(TIMESTAMPDIFF(DAY, DATE '2020-01-01', created_at) AS DECIMAL(9, 2))) d, MAX(title REGEXP '^t' XOR published IS TRUE) e FROM posts WHERE user_id = ${id}
