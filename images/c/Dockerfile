FROM glovebox/base
RUN install-packages binutils-gold gcc libc6-dev
COPY rootfs /
RUN /usr/local/lib/glovebox/compile-support support
