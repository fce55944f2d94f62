#include "aws/xml.h"

#include <expat.h>

#define MAX_DEPTH 32

typedef struct Reader {
    XML_Parser parser;
    cJSON *open[MAX_DEPTH + 1]; /* the first holds the root */
    int depth;
    Buffer text;
} Reader;

static void on_start(void *context, const char *name, const char **attributes)
{
    Reader *reader = context;

    (void)attributes;
    buffer_clear(&reader->text);
    if (++reader->depth > MAX_DEPTH)
        XML_StopParser(reader->parser, XML_FALSE);
    else
        reader->open[reader->depth] =
            cJSON_AddObjectToObject(reader->open[reader->depth - 1], name);
}

static void on_text(void *context, const char *text, int length)
{
    buffer_append(&((Reader *)context)->text, text, (size_t)length);
}

static void on_end(void *context, const char *name)
{
    Reader *reader = context;

    if (reader->depth > MAX_DEPTH)
        return;
    cJSON *element = reader->open[reader->depth--];
    cJSON *parent = reader->open[reader->depth];
    if (!element->child) {
        cJSON_Delete(cJSON_DetachItemViaPointer(parent, element));
        cJSON_AddStringToObject(parent, name, buffer_text(&reader->text));
    }
}

int xml_parse(const char *text, size_t size, cJSON **ret, Error *err)
{
    AUTO_JSON cJSON *document = cJSON_CreateObject();
    Reader reader = {.parser = XML_ParserCreate(NULL), .open = {document}};
    int r = 0;

    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    if (XML_Parse(reader.parser, text, (int)size, XML_TRUE) == XML_STATUS_OK)
        *ret = cJSON_DetachItemViaPointer(document, document->child);
    else
        r = error_set(err, -EBADMSG, "invalid XML: %s",
                      XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    buffer_clear(&reader.text);
    return r;
}
