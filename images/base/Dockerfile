# glovebox/debian is a minimal Debian 13: the official image, or one made by mmdebstrap.
FROM glovebox/debian
COPY rootfs /
# With a locale archive, a process opens one file instead of a dozen.
# Purging locales deletes the archive, so it is created afterwards.
RUN install-packages locales media-types netbase procps tzdata tzdata-legacy \
 && localedef -i en_US -f UTF-8 /tmp/en_US.utf8 \
 && dpkg --purge locales libc-l10n \
 && localedef --add-to-archive /usr/lib/locale/C.utf8 /tmp/en_US.utf8 \
 && rm -r /tmp/en_US.utf8 \
 && mkdir -p /work /.glovebox/bin \
 && ln -s /work /mnt/data \
 && echo 'sandbox:x:1000:1000:sandbox:/tmp:/bin/bash' >> /etc/passwd \
 && echo 'sandbox:x:1000:' >> /etc/group
