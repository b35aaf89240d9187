<?php
// A second template. It shares no wrapper with the stock one, and has the sidebar after the text.
if (!defined('DOKU_INC')) die();
?><!DOCTYPE html>
<html lang="<?php echo $conf['lang'] ?>">
<head>
    <meta charset="utf-8">
    <title><?php echo hsc($conf['title']) ?>: <?php tpl_pagetitle() ?></title>
    <?php tpl_metaheaders() ?>
</head>
<body class="dokuwiki plain-sheet">
    <div class="masthead">
        <p><?php tpl_link(wl(), hsc($conf['title'])) ?></p>
        <?php tpl_searchform() ?>
    </div>
    <div class="columns">
        <section class="wide">
            <?php html_msgarea() ?>
            <?php tpl_includeFile('pageheader.html') ?>
            <article><?php tpl_content() ?></article>
            <p class="small"><?php tpl_pageinfo() ?></p>
        </section>
        <section class="narrow">
            <?php tpl_include_page($conf['sidebar'], true, true) ?>
            <ul><?php echo (new \dokuwiki\Menu\PageMenu())->getListItems() ?></ul>
        </section>
    </div>
    <div class="colophon"><?php tpl_license('') ?></div>
</body>
</html>
