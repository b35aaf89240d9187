<?xml version="1.0" encoding="UTF-8"?>
<?generator traffic-sitemap?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>https://www.example.com/</loc><priority>0.90</priority></url>
<url><loc>https://www.example.com/blog/above</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/behind</loc><priority>0.90</priority></url>
<url><loc>https://www.example.com/blog/beside</loc><priority>0.90</priority></url>
<url><loc>https://www.example.com/blog/beyond</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/inside</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/near</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/opposite</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/blog/under</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/anchor</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/barrel</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/candle</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/doorway</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/engine</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/ferry</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/granary</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/hammer</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/island</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/docs/kettle</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/above</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/behind</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/beside</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/beyond</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/inside</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/near</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/opposite</loc><priority>0.45</priority></url>
<url><loc>https://www.example.com/shop/under</loc><priority>0.45</priority></url>
</urlset>
