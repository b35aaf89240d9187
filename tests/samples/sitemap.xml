<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>https://www.example.com/</loc><lastmod>2025-03-01</lastmod></url>
<url><loc>https://www.example.com/about/</loc><lastmod>03/02/2025</lastmod></url>
<url><loc>https://www.example.com/blog</loc></url>
<url><loc>https://www.example.com/caf%c3%a9/</loc></url>
<url><loc>https://www.example.com/old-offer/</loc></url>
<url><loc>https://www.example.com/team/</loc></url>
</urlset>
