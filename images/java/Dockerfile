FROM glovebox/base
# junit4 depends on java5-runtime-headless, which OpenJDK 25 does not declare. An empty package
# provides it, so that apt does not install a second JRE.
RUN mkdir -p /tmp/provider/DEBIAN \
 && printf '%s\n' 'Package: glovebox-java-runtime' 'Version: 1' 'Architecture: all' 'Maintainer: glovebox' \
    'Provides: java5-runtime-headless' 'Description: Declares that OpenJDK 25 runs Java 5 code' \
    > /tmp/provider/DEBIAN/control \
 && dpkg-deb --build /tmp/provider /tmp/provider.deb && dpkg --install /tmp/provider.deb && rm -r /tmp/provider* \
 && install-packages openjdk-25-jdk-headless junit5 \
    fontconfig fonts-dejavu-core fonts-liberation libfreetype6 libharfbuzz0b
COPY rootfs /
RUN /usr/local/lib/glovebox/prepare.sh
