FROM python:3.12-slim

COPY requirements.txt /tmp/
RUN pip install --no-cache-dir --requirement /tmp/requirements.txt
COPY . /tmp/mednas
RUN pip install --no-cache-dir --no-deps /tmp/mednas \
    && rm -r /tmp/mednas \
    && useradd --create-home --uid 1000 mednas \
    && install --directory --owner mednas --mode 700 /var/lib/mednas /var/cache/mednas

USER mednas
ENV MEDNAS_HOME=/var/lib/mednas HF_HOME=/var/cache/mednas PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT ["mednas"]
