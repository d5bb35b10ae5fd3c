# The baseline tools of the parse benchmark. No job runs in this image.
FROM glovebox/parse
RUN install-packages libreoffice-calc-nogui libreoffice-impress-nogui libreoffice-writer-nogui pandoc
