# The site is at http://localhost:8080, and its live report at http://localhost:8321.
services:
  nginx:
    image: nginx:stable
    ports: ["127.0.0.1:8080:80"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - logs:/logs

  streamgen:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [tail, /logs/access.log, --state, /state, --listen, "0.0.0.0:8321"]
    ports: ["127.0.0.1:8321:8321"]
    volumes: ["logs:/logs:ro", "state:/state", "cache:/cache"]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

volumes:
  logs:
  state:
  cache:
