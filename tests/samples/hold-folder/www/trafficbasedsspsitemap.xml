<?xml version="1.0" encoding="UTF-8"?>
<?generator traffic-sitemap?>
<sitemapindex xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<sitemap><loc>https://www.example.com/trafficbasedsspsitemap-pages-0001.xml</loc></sitemap>
</sitemapindex>
