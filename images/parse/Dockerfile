FROM glovebox/base
# poppler-data maps CJK fonts to Unicode.
# fonts-liberation substitutes for fonts that a PDF does not embed, when a page is rendered for OCR.
RUN install-packages fonts-liberation poppler-data poppler-utils qpdf uchardet \
    tesseract-ocr tesseract-ocr-chi-sim tesseract-ocr-chi-tra tesseract-ocr-eng tesseract-ocr-osd
