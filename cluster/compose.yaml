# No port is published, and the network is closed: only these containers reach the scheduler.
x-shelfcast: &shelfcast
  image: shelfcast
  volumes: ["${DATA:?set DATA to the folder with your sales}:/data"]

services:
  scheduler:
    <<: *shelfcast
    build: {context: .., dockerfile: cluster/Dockerfile}
    command: dask scheduler --dashboard-address 127.0.0.1:8787
  worker:
    <<: *shelfcast
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 2GB --dashboard-address 127.0.0.1:0
    depends_on: [scheduler]
    deploy: {replicas: 4}
    restart: on-failure
  shelfcast:
    <<: *shelfcast
    entrypoint: [shelfcast]
    depends_on: [worker]
    profiles: [run]

networks:
  default: {internal: true}
