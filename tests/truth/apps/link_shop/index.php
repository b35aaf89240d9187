<?php
// Serves the pages of pages.json. Like a real application, it ignores tracking parameters.
$home = dirname(__DIR__, 2);
$pages = json_decode(file_get_contents("$home/pages.json"), true);
$query = http_build_query(array_diff_key($_GET, ['utm_source' => 0]));
$path = parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH);
$target = isset($pages["$path?$query"]) ? "$path?$query" : $path;
$page = $pages[$target] ?? null;

if ($page === null) {
    http_response_code(404);
    exit('<!DOCTYPE html><title>Not found</title><h1>Not found</h1>');
}
if (!isset($_COOKIE['member'])) {
    if ($page['for_guests'] === 'redirect') {
        header('Location: /login?next=' . rawurlencode($target), true, 302);
        exit;
    }
    if ($page['for_guests'] === 'form') {
        $page = $pages['/login'];
    }
}
if ($page['acts']) {
    $line = "$target\t{$_SERVER['HTTP_USER_AGENT']}\n";
    file_put_contents("$home/actions.log", $line, FILE_APPEND | LOCK_EX);
}
header("Content-Type: {$page['type']}");
echo $page['body'];
