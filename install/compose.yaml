# nginx, with traffic-sitemap beside it: docker compose -f install/compose.yaml up --build
services:
  web:
    image: nginx:stable
    ports:
      - "8080:8080"
    volumes:
      - ../conf/nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - logs:/logs
      # nocopy leaves the volume's owner to the other image.
      - sitemaps:/sitemaps:ro,nocopy

  sitemap:
    build:
      context: ..
      dockerfile: install/Containerfile
    depends_on:
      - web
    restart: unless-stopped
    environment:
      TRAFFIC_SITEMAP_SITEURL: http://localhost:8080
      TRAFFIC_SITEMAP_ORIGIN: http://web:8080
    volumes:
      - logs:/logs:ro
      - sitemaps:/sitemaps
      - data:/data

volumes:
  data:
  logs:
  sitemaps:
