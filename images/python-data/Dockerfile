FROM glovebox/python
# The packages' own tests and the serif CJK fonts would add a third to the image.
# py3compile fails on an excluded file, so a stub shadows it on PATH and compileall writes the bytecode.
# pypdf needs cryptography for AES, which also protects PDFs that open without a password.
RUN printf 'path-exclude=/usr/lib/python3/dist-packages/%s/*tests/*\n' matplotlib networkx pandas scipy sklearn \
    statsmodels sympy > /etc/dpkg/dpkg.cfg.d/trim \
 && echo 'path-exclude=/usr/share/fonts/opentype/noto/NotoSerifCJK*' >> /etc/dpkg/dpkg.cfg.d/trim \
 && ln -s /usr/bin/true /usr/sbin/py3compile \
 && install-packages fonts-liberation fonts-noto-cjk fonts-symbola libopenblas0-pthread \
    python3-bs4 python3-cryptography python3-docx python3-jinja2 python3-matplotlib python3-networkx python3-numpy \
    python3-openpyxl python3-pandas python3-pil python3-pypdf python3-reportlab python3-scipy python3-seaborn \
    python3-sklearn python3-statsmodels python3-sympy python3-tabulate python3-tqdm python3-xlrd \
    python3-xlsxwriter python3-yaml \
 && rm /usr/sbin/py3compile /etc/dpkg/dpkg.cfg.d/trim \
 && python3 -m compileall -q -j0 /usr/lib/python3/dist-packages
COPY rootfs /
# No matplotlib hook persists across matplotlib.use() or a style change, so three of its modules are patched.
# A forked job sees the image through a different mount from its template, so threadpoolctl
# must look up a preloaded library by its original path, not its realpath.
RUN cd /usr/lib/python3/dist-packages \
 && sed -i '/^ *filepath = _realpath(filepath)$/d' threadpoolctl.py \
 && sed -i 's/^fontManager = _load_fontmanager()$/import glovebox_fonts; fontManager = glovebox_fonts.load_font_manager(sys.modules[__name__])/' matplotlib/font_manager.py \
 && echo 'import sys, glovebox_fonts; glovebox_fonts.extend_mathtext(sys.modules[__name__])' >> matplotlib/_mathtext.py \
 && echo 'import sys, glovebox_charts; glovebox_charts.patch_pyplot(sys.modules[__name__])' >> matplotlib/pyplot.py \
 && echo 'import sys, glovebox_charts; glovebox_charts.register_viewer(sys.modules[__name__])' >> PIL/ImageShow.py \
 && python3 -c 'import matplotlib.pyplot, PIL.ImageShow, threadpoolctl' \
 && test -s /usr/share/matplotlib/fontlist.json
