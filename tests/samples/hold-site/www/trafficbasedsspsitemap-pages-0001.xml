<?xml version="1.0" encoding="UTF-8"?>
<?generator traffic-sitemap?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>https://www.example.com/</loc><lastmod>2025-03-09T12:00:00+00:00</lastmod><priority>0.90</priority></url>
<url><loc>https://www.example.com/blog/above</loc><lastmod>2025-03-05T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/behind</loc><lastmod>2025-03-07T12:00:00+00:00</lastmod><priority>0.90</priority></url>
<url><loc>https://www.example.com/blog/beside</loc><lastmod>2025-03-08T12:00:00+00:00</lastmod><priority>0.90</priority></url>
<url><loc>https://www.example.com/blog/beyond</loc><lastmod>2025-03-03T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/inside</loc><lastmod>2025-03-01T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/near</loc><lastmod>2025-03-04T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/opposite</loc><lastmod>2025-03-02T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/under</loc><lastmod>2025-03-06T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/anchor</loc><lastmod>2025-02-20T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/barrel</loc><lastmod>2025-02-19T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/candle</loc><lastmod>2025-02-18T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/doorway</loc><lastmod>2025-02-17T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/engine</loc><lastmod>2025-02-16T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/ferry</loc><lastmod>2025-02-15T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/granary</loc><lastmod>2025-02-14T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/hammer</loc><lastmod>2025-02-13T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/island</loc><lastmod>2025-02-12T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/kettle</loc><lastmod>2025-02-11T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/above</loc><lastmod>2025-02-25T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/behind</loc><lastmod>2025-02-27T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/beside</loc><lastmod>2025-02-28T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/beyond</loc><lastmod>2025-02-23T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/inside</loc><lastmod>2025-02-21T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/near</loc><lastmod>2025-02-24T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/opposite</loc><lastmod>2025-02-22T12:00:00+00:00</lastmod><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/under</loc><lastmod>2025-02-26T12:00:00+00:00</lastmod><priority>0.45</priority></url>
</urlset>
