FROM python:3.13-alpine
WORKDIR /app
COPY notes.py .
USER 1000
EXPOSE 8000
CMD ["python", "notes.py", "serve"]
