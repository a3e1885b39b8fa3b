FROM python:3.12-slim

COPY requirements.txt /tmp/
RUN pip install --no-cache-dir --requirement /tmp/requirements.txt
COPY . /tmp/mednas
RUN pip install --no-cache-dir --no-deps /tmp/mednas \
    && rm -r /tmp/mednas \
    && useradd --create-home --uid 1000 mednas \
    && install --directory --owner mednas --mode 700 /data

USER mednas
ENV MEDNAS_HOME=/data PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT ["mednas"]
