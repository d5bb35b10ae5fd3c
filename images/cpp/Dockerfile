FROM glovebox/c
RUN install-packages g++ libboost1.88-dev
COPY rootfs /
RUN /usr/local/lib/glovebox/precompile-headers
